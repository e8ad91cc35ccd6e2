package node

import (
	"harness-node/actors"
	"harness-node/events/journal"
)

// passivePeers never choose this node, so it works only on the sessions that it is sent a command for.
type passivePeers struct{ actors.Peers }

func (passivePeers) Chosen(journal.Mark) bool { return false }

func (n *Node) peers() actors.Peers {
	if n.options.Passive {
		return passivePeers{n.cluster}
	}
	return n.cluster
}
