package cluster

import (
	"context"
	"time"

	"harness-node/actors"
)

// lone hands every command to its own supervisor, and has nobody to tell or to wait for.
type lone struct {
	actors.NoPeers
	Supervisor
	describe func() Status
	diff     func(ctx context.Context, sessionID string) ([]byte, error)
}

// Lone returns the Cluster of a node whose store no other can reach. describe says how the node stands.
func Lone(describe func() Status) Cluster { return &lone{describe: describe} }

func (l *lone) Join(local Local) error {
	l.Supervisor, l.diff = local.Supervisor, local.DiffForPeer
	return nil
}

func (l *lone) Diff(ctx context.Context, _, sessionID string) ([]byte, error) {
	return l.diff(ctx, sessionID)
}

func (*lone) Announce() {}

func (*lone) Leave(time.Time) {}

func (l *lone) Nodes() []Status { return []Status{l.describe()} }

func (*lone) Lost() []Status { return nil }

// Down is false, since a lone node runs its sessions whatever name they are pinned to.
func (*lone) Down(string) bool { return false }
