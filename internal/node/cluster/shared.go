package cluster

import (
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/events"
)

// shared knows the other nodes by their heartbeats, and reaches their sessions through its router.
type shared struct {
	*members
	*router
}

// Shared returns the Cluster of a node whose store others may use too. describe says how the node stands.
func Shared(conn *nats.Conn, prefix string, self events.NodeID, store Store, describe func() Status) Cluster {
	m := newMembers(conn, prefix, self, describe)
	return shared{m, &router{conn: conn, prefix: prefix, self: self, members: m, store: store}}
}

// Join listens before its first heartbeat, since that invites commands.
func (s shared) Join(local Local) error {
	s.local = local
	if err := s.listen(); err != nil {
		return err
	}
	return s.join()
}

func (s shared) Leave(stayUntil time.Time) {
	s.leave(stayUntil)
	s.stopListening()
}
