//go:build linux

package integration

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events/journal"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

// raftGroups asks an embedded server, as an observer, who holds the journal's streams.
func (n *node) raftGroups() (groups []jetstream.ClusterInfo, err error) {
	login := must.Get(natsd.Config{Listen: n.at(busPort), Secret: secret}.Credentials(n.dir, natsd.Observer))
	conn, err := nats.Connect(login.URL, nats.UserInfo(login.User, login.Password))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*time.Second)
	defer cancel()
	for js := must.Get(jetstream.New(conn)); ; {
		stream, err := js.Stream(ctx, journal.StreamName(journal.DefaultPrefix, len(groups)))
		if errors.Is(err, jetstream.ErrStreamNotFound) && len(groups) > 0 {
			return groups, nil
		} else if err != nil {
			return nil, err
		}
		groups = append(groups, *stream.CachedInfo().Cluster)
	}
}

// awaitReplicas waits until the journal is stored three times again, and so can stand another fault.
func (f *fleet) awaitReplicas() (groups []jetstream.ClusterInfo) {
	f.t.Helper()
	degraded := func(group jetstream.ClusterInfo) bool {
		return group.Leader == "" || len(group.Replicas) != 2 || slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool {
			return peer.Offline || !peer.Current
		})
	}
	eventually(f.t, "every replica is current", func() bool {
		var err error
		groups, err = f.nodes[0].raftGroups()
		return err == nil && !slices.ContainsFunc(groups, degraded)
	})
	return groups
}

// streamLeader returns a node whose server leads one of the journal's streams.
func (f *fleet) streamLeader() *node {
	leader := f.awaitReplicas()[0].Leader
	return f.nodes[slices.IndexFunc(f.nodes, func(n *node) bool { return n.at(closedPort) == leader })]
}

// restoreNodes starts the nodes that are down, and waits until the fleet is whole.
func (f *fleet) restoreNodes() *fleet {
	f.t.Helper()
	if f.start(); f.store == embedded {
		f.awaitReplicas()
	}
	return f
}
