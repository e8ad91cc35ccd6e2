package node

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Bus returns the node's connection and the first token of its subjects.
// The connection is nil if nobody outside this process could reach it.
func (n *Node) Bus() (conn *nats.Conn, prefix string) {
	if !n.live.open {
		return nil, ""
	}
	return n.conn, n.journal.Prefix()
}

// OpenStream opens a stream beside the journal, or makes it with as many replicas.
func (n *Node) OpenStream(ctx context.Context, config jetstream.StreamConfig) error {
	return n.journal.OpenBeside(ctx, config)
}

// Room is how many more sessions this node may work on.
func (n *Node) Room() int { return n.config.MaxActiveSessions - n.sessions.Working() }
