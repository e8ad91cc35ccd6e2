package node

import (
	"cmp"
	"context"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/cluster"
	"harness-node/internal/refusal"
)

// router reaches a session wherever it runs. For a lone node it is the supervisor itself.
type router interface {
	Send(ctx context.Context, sessionID, key string, command session.Command) (session.Result, error)
	Evict(ctx context.Context, sessionID string) error
}

func (n *Node) peers() actors.Peers {
	if n.members == nil {
		return actors.NoPeers{}
	}
	return n.members
}

// join makes the node known, once it can take commands.
func (n *Node) join() error {
	if n.router = n.sessions; n.members == nil {
		return nil
	}
	router, err := cluster.NewRouter(n.members, n.journal.Prefix(), n.sessions, n.journal, n.evictForPeer)
	if err != nil {
		return err
	}
	n.router = router
	n.onClose(router.Close)
	n.onClose(n.leave)
	return n.members.Join()
}

// leave keeps an embedded server up for the nodes that drain at the same time, since they need a quorum.
func (n *Node) leave() {
	var stayUntil time.Time
	if n.config.NATS.Clustered() {
		stayUntil = n.graceEnds
	}
	n.members.Leave(stayUntil)
}

func (n *Node) describe() client.Node {
	return client.Node{
		Name: n.id.Name(), ID: n.id, Version: n.version,
		Sessions: n.sessions.Working(), Capacity: n.config.MaxActiveSessions, Draining: n.draining.Load(),
	}
}

// Nodes lists the running nodes.
func (n *Node) Nodes(context.Context) ([]client.Node, error) {
	if n.members == nil {
		return []client.Node{n.describe()}, nil
	}
	return n.members.Nodes(), nil
}

// checkRoom refuses new work at max_active_sessions. Requests that arrive together may all get the last place.
func (n *Node) checkRoom() error {
	if n.members != nil && !n.members.HasRoom() {
		return cmp.Or(n.checkReady(), refusal.New(refusal.Full, "every node is draining or at its max_active_sessions: try again later"))
	}
	if limit := n.config.MaxActiveSessions; n.members == nil && n.sessions.Working() >= limit {
		return refusal.New(refusal.Full, "the node is at its max_active_sessions of %d: try again later", limit)
	}
	return nil
}

// locate says of a pinned session whether its node is down.
func (n *Node) locate(s *events.Session) {
	s.Stranded = s.Pin != "" && n.members != nil && n.members.Down(s.Pin)
}
