// Package node puts the parts of a node together, and offers one method for each
// command. It validates input once for every transport; a refusal is an *refusal.Error.
package node

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/config"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
	"harness-node/providers"
	"harness-node/providers/registry"
)

// stepDownWithin bounds the handing over of streams.
const stepDownWithin = 3 * time.Second

// ErrStopping refuses work that a node can no longer take.
var ErrStopping = refusal.New(refusal.Unavailable, "the node is draining")

// Options are what the program, and not the configuration file, decides.
type Options struct {
	Version string
	// DataDir, if set, holds the store and workspaces in place of session_dir. Such a
	// node stands alone and opens no port, whatever the configuration says of NATS.
	DataDir string
	// Providers adds models that run in this process, by provider name.
	Providers map[string]providers.Provider
	// Logger may be nil.
	Logger *slog.Logger
}

// Node is a running node. It is safe for concurrent use.
type Node struct {
	config  config.Config
	id      events.NodeID
	version string
	log     *slog.Logger

	conn       *nats.Conn
	journal    *journal.Journal
	models     *registry.Registry
	sandbox    *sandbox.Sandbox
	toolbox    *tools.Toolbox
	workspaces *workspace.Manager
	sessions   *actors.Supervisor
	telemetry  *telemetry.Telemetry
	live       *live
	link       *natsd.Link
	router     router
	// members is nil for a lone node.
	members *cluster.Members

	// creating has one request at a time make a session whose ID comes from a key.
	creating   locks
	lastSystem atomic.Pointer[sharedText]

	draining atomic.Bool
	drain    sync.Once
	// graceEnds is set by the drain.
	graceEnds time.Time
	chores    sync.WaitGroup
	// closers undo the steps of Start, in reverse.
	closers []func()
	closing sync.Once
}

// Start returns a node that is ready for commands, and is resuming the work that
// it finds. ctx bounds only the start. The caller must call Close.
func Start(ctx context.Context, c config.Config, o Options) (*Node, error) {
	o.DataDir = cmp.Or(o.DataDir, c.SessionDir)
	n := &Node{config: c, version: o.Version, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	for _, step := range []func(context.Context, Options) error{n.openModels, n.openStore, n.openWorkspaces, n.supervise} {
		if err := step(ctx, o); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

func (n *Node) onClose(undo func()) { n.closers = append(n.closers, undo) }

// Drain takes no more work and releases every session. Running tools may finish
// until ctx or drain_grace_s ends; the error says that some were cut short.
// Sessions can be read and followed until Close.
func (n *Node) Drain(ctx context.Context) (err error) {
	n.draining.Store(true)
	n.drain.Do(func() {
		n.graceEnds = time.Now().Add(n.config.DrainGrace())
		ctx, cancel := context.WithDeadline(ctx, n.graceEnds)
		defer cancel()
		if n.members != nil {
			n.members.Announce() // so that the others take what is released
		}
		err = n.sessions.Drain(ctx)
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stepDownWithin)
		defer cancel()
		if err := n.link.StepDown(ctx); err != nil {
			n.log.Warn("streams were not handed over, and will hold elections", "error", err)
		}
	})
	return err
}

// Close drains the node, if that has not been done, and frees all that it holds.
func (n *Node) Close() {
	n.closing.Do(func() {
		for _, undo := range slices.Backward(n.closers) {
			undo()
		}
	})
}

func (n *Node) checkReady() error {
	if n.draining.Load() {
		return ErrStopping
	}
	return nil
}

// Version is the version of the program.
func (n *Node) Version() string { return n.version }

// Metrics gathers the node's metrics.
func (n *Node) Metrics() prometheus.Gatherer { return n.telemetry.Metrics() }

// Health fails once the node is draining.
func (n *Node) Health(context.Context) (client.Health, error) {
	return client.Health{Version: n.version, Node: n.id.Name()}, n.checkReady()
}
