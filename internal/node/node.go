// Package node puts the parts of a node together, starts them and stops them.
// The work is done by the packages beneath it, none of which imports this one.
//
// A new part is a package of its own that names what it depends on, a field of Node,
// and a step in start.go.
package node

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/config"
	"harness-node/internal/node/background"
	"harness-node/internal/node/batches"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/disk"
	"harness-node/internal/node/feed"
	"harness-node/internal/node/models"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/schedules"
	"harness-node/internal/node/sessions"
	"harness-node/internal/node/store"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/node/tokens"
	"harness-node/internal/node/transfer"
	"harness-node/internal/node/upkeep"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/secrets"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
	"harness-node/providers"
	"harness-node/tool"
)

// stepDownWithin bounds the handing over of streams.
const stepDownWithin = 3 * time.Second

// Options are what the program, and not the configuration file, decides.
type Options struct {
	Version string
	// DataDir, if set, holds the store and workspaces in place of session_dir. Such a
	// node stands alone and opens no port, whatever the configuration says of NATS.
	DataDir string
	// Passive keeps the node from taking up unfinished work unasked.
	Passive bool
	// Providers adds models that run in this process, by provider name.
	Providers map[string]providers.Provider
	// Tools are the program's own, which sessions get beside the built-in ones.
	Tools []tool.Tool
	// Webhooks makes the node deliver those of the configuration. One that runs a single command does not.
	Webhooks bool
	// SecretFiles are kept from commands, as the configuration's own are.
	SecretFiles []string
	// Logger may be nil.
	Logger *slog.Logger
}

// Node is a running node. It is safe for concurrent use.
type Node struct {
	// These parts carry out the commands.
	Sessions  *sessions.Service
	Batches   *batches.Service
	Schedules *schedules.Service
	Tokens    *tokens.Service
	Transfer  *transfer.Service
	Feeds     *feed.Service
	Models    *models.Catalog
	// Secrets are masked in every tool's result. Whatever reads a credential adds it here.
	Secrets *secrets.Set

	config  config.Config
	options Options
	id      events.NodeID
	log     *slog.Logger

	// nats is config.NATS or, for a node with a DataDir of its own, the zero value, which opens no port.
	nats       natsd.Config
	link       *natsd.Link
	store      store.Store
	cluster    cluster.Cluster
	sandbox    *sandbox.Sandbox
	toolbox    *tools.Toolbox
	workspaces *workspace.Manager
	supervisor *actors.Supervisor
	telemetry  *telemetry.Telemetry
	jobs       *background.Jobs

	webhooks *webhooks.Service
	// receivers are the webhooks at the start.
	receivers []webhooks.Receiver
	reloading sync.Mutex

	space *disk.Space
	guard *upkeep.DiskGuard
	// damage is the latest that was found, and idleObjects the end of a lone node's objects at its start.
	damage      atomic.Pointer[client.Trouble]
	idleObjects journal.Position

	draining atomic.Bool
	drain    sync.Once
	// graceEnds is set by the drain.
	graceEnds time.Time
	// closers undo the steps of Start, in reverse.
	closers []func()
	closing sync.Once
}

// Drain takes no more work and releases every session. Running tools may finish
// until ctx or drain_grace_s ends; the error says that some were cut short.
// Sessions can be read and followed until Close.
func (n *Node) Drain(ctx context.Context) (err error) {
	n.draining.Store(true)
	n.drain.Do(func() {
		n.graceEnds = time.Now().Add(n.config.DrainGrace())
		ctx, cancel := context.WithDeadline(ctx, n.graceEnds)
		defer cancel()
		n.cluster.Announce() // so that the others take what is released
		n.toolbox.Drain()
		err = n.supervisor.Drain(ctx)
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stepDownWithin)
		defer cancel()
		n.Batches.Ledger.Close(ctx)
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
