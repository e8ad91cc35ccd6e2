package node

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/config"
	"harness-node/internal/node/disk"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/repair"
	"harness-node/internal/node/upkeep"
)

// damagePoll is how soon a node notices that the operator has removed a report of damage.
const damagePoll = 5 * time.Second

func (n *Node) openStore(ctx context.Context) error {
	name, err := config.NodeName(n.options.DataDir)
	if err != nil {
		return fmt.Errorf("session_dir: %w", err)
	}
	n.id, n.space = events.NewNodeID(name), disk.New(n.options.DataDir)

	lasting := n.options.DataDir == n.config.SessionDir
	if lasting {
		n.nats = n.config.NATS
	}
	n.link, err = natsd.Start(ctx, natsd.Options{
		Config: n.nats, Dir: n.options.DataDir, Name: name, SyncAlways: n.config.JournalSync != config.SyncInterval,
		MakeRoom: n.space.Release, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.onClose(n.link.Close)
	if !lasting { // such folders are many, and each would keep a reserve
		n.onClose(n.space.Unreserve)
	}

	var copyDir string
	if n.nats.Alone() {
		copyDir = filepath.Join(n.options.DataDir, "rows")
	}
	n.store.Journal, err = journal.Open(ctx, n.link.Conn, journal.Options{
		Alone: n.nats.Alone(), CopyDir: copyDir, Repairing: func() bool { return n.damage.Load() == nil },
		Prefix: n.nats.Prefix, MaxBytes: n.nats.MaxBytes, Full: n.link.Full, Acknowledged: n.link.Acknowledged, Logger: n.log,
		AwaitRoom: func(ctx context.Context, sessionID string, bytes int) error {
			return n.space.Await(ctx, sessionID, bytes, n.diskIsNeeded)
		},
		MakeRoom: func() error { return n.space.MakeRoom(n.diskIsNeeded) },
	})
	if err != nil {
		return err
	}
	n.onClose(n.store.Close)
	if n.nats.Alone() {
		n.idleObjects, err = n.store.ObjectsEnd(ctx)
	}
	return err
}

// repairStore deals with what the check of the store's files found to be lost, before any session can run.
func (n *Node) repairStore(ctx context.Context) error {
	reports, err := n.link.Damage()
	if err != nil {
		return err
	}
	service := &repair.Service{
		Store: n.store, Node: n.id, World: session.World{Settings: n.config.Settings, Info: n.Models.Registry.Info}, Log: n.log,
	}
	for _, report := range reports {
		if report.Pending && n.nats.Alone() {
			if err := service.Run(ctx, report); err != nil {
				return fmt.Errorf("the store is damaged: %w", err)
			}
		}
	}
	return n.noteDamage(ctx)
}

// noteDamage reads the latest report of damage, for trouble.
func (n *Node) noteDamage(context.Context) error {
	reports, err := n.link.Damage()
	var found client.Trouble
	for _, report := range reports {
		if !report.Unsure {
			found = client.Trouble{Kind: client.TroubleDamaged, Detail: report.String()}
		}
	}
	n.damage.Store(&found)
	return err
}

// losses describes each time that the store lost records for good. A replica's losses are made up by its peers.
func (n *Node) losses() (losses []string, err error) {
	reports, err := n.link.Damage()
	for _, report := range reports {
		if n.nats.Alone() && len(report.Losses()) > 0 {
			losses = append(losses, report.String())
		}
	}
	return losses, err
}

func (n *Node) newDiskGuard() *upkeep.DiskGuard {
	return &upkeep.DiskGuard{
		Space: n.space, Reserves: !n.nats.External(), Needed: n.diskIsNeeded, Link: n.link, Store: n.store,
		Supervisor: n.supervisor, Cluster: n.cluster,
		Workspaces: n.workspaces, WorkspacesDir: filepath.Join(n.options.DataDir, "workspaces"), Log: n.log,
	}
}

// diskIsNeeded reports whether the store would stop without this node's disk. In a cluster
// it would not, as long as a majority of the nodes has room.
func (n *Node) diskIsNeeded() bool {
	if !n.nats.Clustered() {
		return n.nats.Alone()
	}
	nodes, withRoom := n.cluster.Nodes(), 0
	for _, other := range nodes {
		if other.ID != n.id && other.Trouble.Kind != client.TroubleDiskFull {
			withRoom++
		}
	}
	return withRoom <= max(len(nodes), 3)/2
}

// obstacle is the trouble that keeps this node from being ready for work, if any does.
func (n *Node) obstacle() client.Trouble {
	if n.supervisor.Suspended() && n.link.Failure() == nil {
		return client.Trouble{Kind: client.TroubleDiskFull, Detail: "the node's disk is full, so it starts no work: delete sessions or free some room"}
	}
	return n.link.Trouble()
}
