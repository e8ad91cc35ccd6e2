package node

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness-node/actors"
	"harness-node/actors/budget"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/approval"
	"harness-node/internal/config"
	"harness-node/internal/node/background"
	"harness-node/internal/node/batches"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/feed"
	"harness-node/internal/node/goalqueue"
	"harness-node/internal/node/models"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/schedules"
	"harness-node/internal/node/sessions"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/node/tokens"
	"harness-node/internal/node/transfer"
	"harness-node/internal/node/upkeep"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/secrets"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
	"harness-node/providers/registry"
)

// Start returns a node that is ready for commands, and is resuming the work that
// it finds. ctx bounds only the start. The caller must call Close.
func Start(ctx context.Context, c config.Config, o Options) (*Node, error) {
	o.DataDir = cmp.Or(o.DataDir, c.SessionDir)
	n := &Node{Secrets: new(secrets.Set), config: c, options: o, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	// Each step may use what the steps before it have made. It hands onClose whatever undoes it.
	for _, step := range []func(context.Context) error{
		n.openModels,
		n.collectSecrets,
		n.openStore,
		n.repairStore,
		n.openCluster,
		n.openFeeds,
		n.openWorkspaces,
		n.startTelemetry,
		n.openBatches,
		n.openSchedules,
		n.openTokens,
		n.openWebhooks,
		n.startSessions,
		n.startWebhooks,
		n.openTransfer,
		n.startUpkeep,
	} {
		if err := step(ctx); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

func (n *Node) onClose(undo func()) { n.closers = append(n.closers, undo) }

func (n *Node) openModels(context.Context) (err error) {
	n.Models, err = n.newCatalog(n.config)
	return err
}

func (n *Node) newCatalog(c config.Config) (*models.Catalog, error) {
	return models.Open(c, registry.Options{
		InProcess: n.options.Providers, OnKey: func(key string) { n.Secrets.Add("API_KEY", key) },
	})
}

func (n *Node) openCluster(context.Context) error {
	if n.nats.Alone() {
		n.cluster = cluster.Lone(n.status)
	} else {
		n.cluster = cluster.Shared(n.link.Conn, n.store.Prefix(), n.id, n.store, n.status)
	}
	return nil
}

func (n *Node) openFeeds(context.Context) error {
	n.Feeds = &feed.Service{Store: n.store, Live: feed.NewLive(n.link.Conn, n.store.Prefix(), n.nats.Reachable())}
	return nil
}

func (n *Node) openWorkspaces(context.Context) error {
	c := n.config
	secret := slices.Concat(c.SecretFiles(), n.options.SecretFiles)
	box, err := sandbox.New(c.Sandbox, append(slices.Clone(secret), c.File, c.SessionDir, n.options.DataDir)...)
	if err != nil {
		return err
	}
	box.Logger = n.log
	n.sandbox = box
	n.onClose(box.Close)

	// The cache lies in session_dir, so that each run finds what the last one built.
	n.toolbox, err = tools.New(tools.Options{
		Config: c.Tools, Custom: n.options.Tools, Sandbox: box, Secrets: n.Secrets, CacheDir: filepath.Join(c.SessionDir, "cache"), Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.onClose(n.toolbox.Close)

	home, _ := os.UserHomeDir() // without a home there is none to protect
	n.workspaces, err = workspace.New(workspace.Config{
		Dir:     filepath.Join(n.options.DataDir, "workspaces"),
		Shared:  filepath.Join(c.SessionDir, "cache"),
		Rules:   workspace.Rules{Roots: c.WorkdirRoots, Home: home, ConfigFile: c.File, SecretFiles: secret, SessionDir: c.SessionDir},
		Limits:  c.Workspace,
		Git:     c.Git,
		OnToken: func(token string) { n.Secrets.Add("GIT_TOKEN", token) },
		Objects: n.store,
		Sandbox: box,
		Tools:   n.toolbox,

		DiskIsShort: func() bool { return n.space.Usage().Short(true) },
	})
	return err
}

func (n *Node) startTelemetry(ctx context.Context) error {
	n.telemetry = telemetry.Start(ctx, n.id, n.options.Version, n.log)
	n.onClose(n.telemetry.Close)
	return nil
}

// openBatches comes before the sessions, since none may resume without its limits.
func (n *Node) openBatches(ctx context.Context) (err error) {
	b := &batches.Service{}
	if b.Records, err = journal.OpenTable[batches.Record](ctx, n.store.Journal, "batches"); err != nil {
		return err
	}
	if b.Spending, err = journal.OpenTable[budget.Row](ctx, n.store.Journal, "spending"); err != nil {
		return err
	}
	n.Batches, b.Ledger = b, budget.New(n.id, n.cluster.Alive, b.Spending)
	return nil
}

func (n *Node) openSchedules(ctx context.Context) (err error) {
	n.Schedules = &schedules.Service{Batches: n.Batches}
	n.Schedules.Records, err = journal.OpenTable[schedules.Record](ctx, n.store.Journal, "schedules")
	return err
}

func (n *Node) openTokens(ctx context.Context) (err error) {
	n.Tokens = &tokens.Service{Spending: n.Batches.Spending, Ledger: n.Batches.Ledger}
	n.Tokens.Records, err = journal.OpenTable[tokens.Record](ctx, n.store.Journal, "tokens")
	return err
}

// limits are all that a payer's sessions share.
func (n *Node) limits(payer events.Payer) []budget.Limit {
	return append(n.Batches.Limits(payer), n.Tokens.Limits(payer)...)
}

// startSessions starts the supervisor, which resumes stored work at once, and then joins
// the cluster. A resumed session that needs its parent or a sub-goal waits until both are done.
func (n *Node) startSessions(context.Context) error {
	gate, err := approval.Compile(n.config.Approvals)
	if err != nil {
		return err
	}
	family := sessions.NewFamily()
	n.supervisor = actors.NewSupervisor(n.telemetry.Instrument(actors.Config{
		Node:       n.id,
		Store:      n.store,
		Models:     n.Models.Registry,
		Workspaces: n.workspaces,
		Family:     family,
		Preparer:   family,
		Limits:     n.limits,
		Ledger:     n.Batches.Ledger,
		Settings:   n.config.Settings,
		Gate:       gate,
		Peers:      n.peers(),
		Capacity:   n.config.MaxActiveSessions,
		Live:       n.Feeds.Live.Publish,
		Watched:    n.Feeds.Live.Watched,
		Logger:     n.log,
	}))
	n.guard = n.newDiskGuard()
	n.Sessions = &sessions.Service{
		WithRoom: n.guard.WithRoom,
		Config:   n.config, Node: n.id, Draining: n.draining.Load,
		Conn: n.link.Conn, Store: n.store, Models: n.Models, Toolbox: n.toolbox, Workspaces: n.workspaces,
		Supervisor: n.supervisor, Cluster: n.cluster, Log: n.log,
	}
	n.Batches.Sessions = n.Sessions
	defer family.Bind(n.Sessions)
	n.telemetry.Watch(telemetry.Sources{Self: n.status, Nodes: n.cluster.Nodes, Stats: n.Sessions.Stats})
	n.jobs = background.New(n.log)
	n.onClose(n.stopSessions)
	if err := n.Feeds.Live.ServeReplays(n.supervisor.ReplySoFar); err != nil {
		return err
	}
	return n.cluster.Join(cluster.Local{Supervisor: n.supervisor, EvictForPeer: n.Sessions.EvictForPeer, DiffForPeer: n.Sessions.DiffForPeer})
}

// stopSessions drains the node, ends its background jobs and leaves the cluster.
// An embedded server stays up for the nodes that drain at the same time, since they need a quorum.
func (n *Node) stopSessions() {
	if err := n.Drain(context.Background()); err != nil {
		n.log.Warn("running tools were cut short", "drain_grace_s", n.config.DrainGraceS)
	}
	n.jobs.Stop()
	var stayUntil time.Time
	if n.nats.Clustered() {
		stayUntil = n.graceEnds
	}
	n.cluster.Leave(stayUntil)
}

func (n *Node) openTransfer(context.Context) error {
	n.Transfer = &transfer.Service{
		Losses: n.losses,
		Store:  n.store, Workspaces: n.workspaces, Models: n.Models, Sessions: n.Sessions,
		Parts:       []transfer.Part{n.Tokens.Part(), n.Batches.Part(), n.Schedules.Part(), goalqueue.Part(natsd.QueueStream(n.store.Prefix()), n.Sessions)},
		EnsureBatch: n.Batches.Ensure,
	}
	return nil
}

func (n *Node) startUpkeep(context.Context) error {
	service := &upkeep.Service{
		RetentionDays: n.config.RetentionDays, IdleObjects: n.idleObjects,
		Store: n.store, Workspaces: n.workspaces, Sessions: n.Sessions, Reindex: n.supervisor.Reindex, Log: n.log,
	}
	service.Start(n.jobs)
	n.guard.Start(n.jobs)
	n.jobs.Every(damagePoll, "reading the reports of damage", n.noteDamage)
	n.jobs.Once("updating the index", n.Sessions.UpdateEntries)
	n.jobs.Every(tokens.CheckEvery, "ending the requests of revoked tokens", n.Tokens.EndRevoked)
	n.jobs.Every(time.Minute, "deleting batches", n.Batches.FinishDeletions)
	n.jobs.Every(schedules.Poll, "firing schedules", n.Schedules.FireDue)
	return nil
}
