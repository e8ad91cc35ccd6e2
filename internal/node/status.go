package node

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"harness-node/client"
	"harness-node/internal/node/cluster"
	"harness-node/internal/refusal"
)

// status is how this node stands, for its heartbeats and its metrics.
func (n *Node) status() cluster.Status {
	return cluster.Status{
		Name: n.id.Name(), ID: n.id, Version: n.options.Version,
		Sessions: n.supervisor.Working(), Capacity: n.config.MaxActiveSessions, Draining: n.draining.Load(),
		Trouble: cmp.Or(n.obstacle(), *n.damage.Load()),
	}
}

// Version is the version of the program.
func (n *Node) Version() string { return n.options.Version }

// Health fails unless the node is ready for work: it is not draining, it can write, and its replica has caught up.
func (n *Node) Health(context.Context) (client.Health, error) {
	if obstacle := n.obstacle(); obstacle.Kind != "" {
		return n.Identity(), refusal.New(refusal.Unavailable, "%s", obstacle.Detail)
	}
	return n.Identity(), n.Sessions.CheckReady()
}

// Live fails only if the node has to be restarted. It gets over any other trouble by itself.
func (n *Node) Live(context.Context) (client.Health, error) {
	if err := n.link.Failure(); err != nil {
		return n.Identity(), refusal.New(refusal.Unavailable, "%v", err)
	}
	return n.Identity(), nil
}

// Failed is closed once Live fails.
func (n *Node) Failed() <-chan struct{} { return n.link.Failed() }

// Identity is the node's name and version.
func (n *Node) Identity() client.Health {
	return client.Health{Version: n.options.Version, Node: n.id.Name()}
}

// Nodes lists the running nodes and then, if asked, those that are down.
func (n *Node) Nodes(withDown bool) (nodes []client.Node) {
	statuses := n.cluster.Nodes()
	if withDown {
		statuses = append(statuses, n.cluster.Lost()...)
	}
	for _, status := range statuses {
		nodes = append(nodes, client.Node(status))
	}
	return nodes
}

// Metrics gathers the node's metrics.
func (n *Node) Metrics() prometheus.Gatherer { return n.telemetry.Metrics() }

// Bus returns the node's connection and the first token of its subjects.
// The connection is nil if nobody outside this process could reach it.
func (n *Node) Bus() (conn *nats.Conn, prefix string) {
	if !n.nats.Reachable() {
		return nil, ""
	}
	return n.link.Conn, n.store.Prefix()
}

// OpenStream opens a stream beside the journal, or makes it with as many replicas.
func (n *Node) OpenStream(ctx context.Context, config jetstream.StreamConfig) error {
	return n.store.EnsureStream(ctx, config)
}
