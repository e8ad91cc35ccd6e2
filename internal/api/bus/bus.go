// Package bus serves a node over NATS: its commands as a micro service, and a work
// queue of goals. Like package api, it serves the rows of package commands and decides nothing itself.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"harness-node/internal/node"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/request"
)

const (
	serviceName = "harness-node"
	// interfaceVersion is that of the subjects and their bodies, not of the program.
	interfaceVersion = "1.0.0"
)

// Service is the bus interface of one node.
type Service struct {
	node   *node.Node
	conn   *nats.Conn
	prefix string
	log    *slog.Logger
	micro  micro.Service

	// serving ends at Stop, and takes long polls and the reading of the queue with it.
	serving context.Context
	stop    context.CancelCauseFunc
	// alive ends at Close, and takes every other request with it.
	alive context.Context
	end   context.CancelFunc
	// Each task holds a read lock, which unlike a WaitGroup turns away those that come during Close.
	tasks   sync.RWMutex
	closing sync.Once
}

// Start returns once n's subjects answer. If nobody outside the process can reach its
// NATS, the service does nothing. ctx bounds only the start. The caller must call Close.
func Start(ctx context.Context, n *node.Node, log *slog.Logger) (*Service, error) {
	s := &Service{node: n, log: log}
	s.alive, s.end = context.WithCancel(context.Background())
	s.serving, s.stop = context.WithCancelCause(s.alive)
	if s.conn, s.prefix = n.Bus(); s.conn == nil {
		return s, nil
	}
	for _, step := range []func(context.Context) error{s.openQueue, s.register} {
		if err := step(ctx); err != nil {
			s.Close(0)
			return nil, fmt.Errorf("bus: %w", err)
		}
	}
	return s, nil
}

func (s *Service) register(context.Context) (err error) {
	health := s.node.Identity()
	s.micro, err = micro.AddService(s.conn, micro.Config{
		Name: serviceName, Version: interfaceVersion, Description: "Runs goal-driven agents",
		Metadata: map[string]string{"node": health.Node, "version": health.Version, "prefix": s.prefix},
	})
	if err != nil {
		return err
	}
	for _, c := range commands.Table(s.node) {
		subject, onBus := c.Subject()
		if !onBus {
			continue
		}
		err := s.micro.AddEndpoint(c.Name, s.handler(c),
			micro.WithEndpointSubject(s.prefix+"."+subject), micro.WithEndpointMetadata(map[string]string{"summary": c.Summary}))
		if err != nil {
			return err
		}
	}
	return s.conn.Flush()
}

// spawn runs task in the background, unless the service is closing.
func (s *Service) spawn(task func()) bool {
	if !s.tasks.TryRLock() {
		return false
	}
	go func() {
		defer s.tasks.RUnlock()
		task()
	}()
	return true
}

// recoverPanic turns a panic into an error, as net/http does, so that no message can bring down the node.
func (s *Service) recoverPanic(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("a request panicked", "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("an internal error: see the node's log")
		}
	}()
	return run()
}

// Stop leaves new requests and queued goals to other nodes. It waits for nothing.
func (s *Service) Stop() {
	s.stop(request.ErrStopping)
	if s.micro != nil {
		_ = s.micro.Stop() // it fails only on a closed connection
	}
}

// Close stops the service, and gives the requests under way the grace to finish.
func (s *Service) Close(grace time.Duration) {
	s.Stop()
	defer time.AfterFunc(grace, s.end).Stop()
	s.closing.Do(s.tasks.Lock)
	s.end()
}
