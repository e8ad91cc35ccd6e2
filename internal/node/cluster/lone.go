package cluster

import (
	"time"

	"harness-node/actors"
)

// lone hands every command to its own supervisor, and has nobody to tell or to wait for.
type lone struct {
	actors.NoPeers
	Supervisor
	describe func() Status
}

// Lone returns the Cluster of a node whose store no other can reach. describe says how the node stands.
func Lone(describe func() Status) Cluster { return &lone{describe: describe} }

func (l *lone) Join(local Local) error {
	l.Supervisor = local.Supervisor
	return nil
}

func (*lone) Announce() {}

func (*lone) Leave(time.Time) {}

func (l *lone) Nodes() []Status { return []Status{l.describe()} }

// Down is false, since a lone node runs its sessions whatever name they are pinned to.
func (*lone) Down(string) bool { return false }
