// Package sessions carries out the commands on sessions: it makes, steers, lists and deletes
// them, and connects parents to their sub-goals. It validates input once for every
// transport, and a refusal is a *refusal.Error.
package sessions

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/models"
	"harness-node/internal/node/request"
	"harness-node/internal/node/store"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
)

// Service is a node's sessions. Its fields are set once, before its first use.
// It is safe for concurrent use.
type Service struct {
	Config config.Config
	// Node is the node that this is a part of.
	Node events.NodeID
	// Draining reports whether that node has begun to stop.
	Draining func() bool

	// WithRoom runs a write that has to succeed on a full disk.
	WithRoom func(ctx context.Context, write func() error) error

	Conn       *nats.Conn
	Store      store.Store
	Models     *models.Catalog
	Toolbox    *tools.Toolbox
	Workspaces *workspace.Manager
	// Supervisor has the sessions in this node's memory, and Cluster reaches those of any node.
	Supervisor *actors.Supervisor
	Cluster    cluster.Cluster
	Log        *slog.Logger

	creating       locks
	gitBounded     sync.Once
	clones, pushes *semaphore.Weighted
	lastSystem     atomic.Pointer[sharedText]
}

// Send is the one way in which a command reaches a session, wherever that runs.
func (s *Service) Send(ctx context.Context, to request.Target, command session.Command) (session.Result, error) {
	if err := cmp.Or(request.CheckID(to.ID), request.CheckKey(to.Key)); err != nil {
		return session.Result{}, err
	}
	var result session.Result
	send := func() (err error) {
		result, err = s.Cluster.Send(ctx, to.ID, to.Key, command)
		return err
	}
	var err error
	if _, aborts := command.(session.Abort); aborts {
		err = s.WithRoom(ctx, send)
	} else {
		err = send()
	}
	if err == nil {
		s.explain(result.Session)
	}
	return result, err
}

// SendFirst sends the command that gives a new session its goal. Its idempotency key follows
// from the ID, so it takes effect once however often the session's creation is repeated.
func (s *Service) SendFirst(ctx context.Context, id string, command session.Command) (session.Result, error) {
	return s.Send(ctx, request.Target{ID: id, Key: "opening/" + id}, command)
}

// explain adds to a session what its journal cannot say: what it is queued for, and whether the node of its pin is down.
func (s *Service) explain(found *events.Session) {
	s.Supervisor.Explain(found)
	found.Stranded = found.Pin != "" && s.Cluster.Down(found.Pin)
	found.Cause = events.CauseOf(found)
}

// CheckReady refuses a new session once the node is draining.
func (s *Service) CheckReady() error {
	if s.Draining() {
		return request.ErrStopping
	}
	return nil
}

// LockID lets one request at a time on this node make the session with an ID that comes from a key.
func (s *Service) LockID(id string) (unlock func()) { return s.creating.lock(id) }
