package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/approval"
	"harness-node/internal/config"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
)

func (n *Node) openStore(ctx context.Context, o Options) error {
	name, err := config.NodeName(o.DataDir)
	if err != nil {
		return fmt.Errorf("session_dir: %w", err)
	}
	n.id = events.NewNodeID(name)

	bus := n.config.NATS
	if o.DataDir != n.config.SessionDir {
		bus = natsd.Config{}
	}
	link, err := natsd.Start(ctx, natsd.Options{
		Config: bus, Dir: o.DataDir, Name: name, SyncAlways: n.config.JournalSync != config.SyncInterval, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.link, n.conn = link, link.Conn
	n.onClose(link.Close)

	if n.journal, err = journal.Open(ctx, n.conn, journal.Options{Prefix: bus.Prefix, Full: link.Full, Logger: n.log}); err != nil {
		return err
	}
	n.onClose(n.journal.Close)
	n.live = &live{conn: n.conn, prefix: n.journal.Prefix(), open: bus.Reachable(), watchers: map[string]int{}}
	if !bus.Alone() {
		n.members = cluster.NewMembers(n.conn, n.journal.Prefix(), n.id, n.describe)
	}
	return nil
}

func (n *Node) openWorkspaces(_ context.Context, o Options) (err error) {
	c := n.config
	if n.sandbox, err = sandbox.New(c.Sandbox, c.File, c.SessionDir, o.DataDir, c.NATS.CredentialsFile, c.NATS.TLS.KeyFile); err != nil {
		return err
	}
	n.onClose(n.sandbox.Close)

	// The cache lies in session_dir, so that each run finds what the last one built.
	n.toolbox, err = tools.New(tools.Options{Config: c.Tools, Sandbox: n.sandbox, CacheDir: filepath.Join(c.SessionDir, "cache"), Logger: n.log})
	if err != nil {
		return err
	}
	n.onClose(n.toolbox.Close)

	home, _ := os.UserHomeDir() // without a home there is none to protect
	n.workspaces, err = workspace.New(workspace.Config{
		Dir:     filepath.Join(o.DataDir, "workspaces"),
		Rules:   workspace.Rules{Roots: c.WorkdirRoots, Home: home, ConfigFile: c.File, SessionDir: c.SessionDir},
		Limits:  c.Workspace,
		Objects: n.journal,
		Sandbox: n.sandbox,
		Tools:   n.toolbox,
	})
	return err
}

func (n *Node) supervise(ctx context.Context, _ Options) error {
	gate, err := approval.Compile(n.config.Approvals)
	if err != nil {
		return err
	}
	n.telemetry = telemetry.Start(ctx, n.id, n.version, n.log)
	n.onClose(n.telemetry.Close)
	supervising := make(chan struct{})
	defer close(supervising)
	n.sessions = actors.NewSupervisor(n.telemetry.Instrument(actors.Config{
		Node:       n.id,
		Store:      n.journal,
		Models:     n.models,
		Workspaces: n.workspaces,
		Family:     family{n, supervising},
		Settings:   n.config.Settings,
		Gate:       gate,
		Peers:      n.peers(),
		Capacity:   n.config.MaxActiveSessions,
		Live:       n.live.publish,
		Watched:    n.live.watched,
		Logger:     n.log,
	}))
	n.telemetry.Watch(n.describe, n)
	err = n.join()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	n.keepHouse(ctx)
	n.onClose(func() {
		if err := n.Drain(ctx); err != nil {
			n.log.Warn("running tools were cut short", "drain_grace_s", n.config.DrainGraceS)
		}
		stop()
		n.chores.Wait()
	})
	return err
}
