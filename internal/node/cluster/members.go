package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
)

// Members keeps a node's roster by heartbeats. It is the node's actors.Peers.
type Members struct {
	conn    *nats.Conn
	subject string
	// describe says how this node stands.
	describe func() client.Node
	sub      *nats.Subscription
	stop     context.CancelFunc
	beating  sync.WaitGroup
	left     atomic.Bool

	mu     sync.Mutex
	roster roster
}

// NewMembers returns a roster on which nobody is chosen or given up until Join.
func NewMembers(conn *nats.Conn, prefix string, self events.NodeID, describe func() client.Node) *Members {
	return &Members{
		conn: conn, subject: prefix + ".nodes.beat", describe: describe,
		roster: roster{self: self, members: map[events.NodeID]member{}},
	}
}

// Join starts the heartbeats. The others answer the first at once.
func (m *Members) Join() (err error) {
	if m.sub, err = m.conn.Subscribe(m.subject, m.hear); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.Announce()
	m.beating.Go(func() {
		for ticks := time.Tick(beatEvery); ; {
			select {
			case <-ticks:
				m.Announce()
			case <-ctx.Done():
				return
			}
		}
	})
	if err := m.conn.Flush(); err != nil {
		return fmt.Errorf("joining the cluster: %w", err)
	}
	return nil
}

// Announce sends a heartbeat now.
func (m *Members) Announce() { m.publish(beat{Node: m.describe(), Left: m.left.Load()}) }

// Leave tells the others that this node has stopped. It returns once none of them is draining, or at stayUntil.
func (m *Members) Leave(stayUntil time.Time) {
	if m.stop == nil {
		return
	}
	m.stop()
	m.beating.Wait()
	m.left.Store(true)
	m.Announce()
	_ = m.conn.FlushTimeout(beatEvery) // if this fails, silence says the same a little later
	for time.Now().Before(stayUntil) && slices.ContainsFunc(m.Nodes(), func(n client.Node) bool { return n.Draining }) {
		time.Sleep(retryEvery)
	}
	_ = m.sub.Unsubscribe() // it fails only on a closed connection
}

// publish sends nothing while the connection is down: a heartbeat that waited would be a lie.
func (m *Members) publish(b beat) {
	if data, err := json.Marshal(b); err == nil && m.conn.IsConnected() {
		_ = m.conn.Publish(m.subject, data) // the next one follows soon
	}
}

func (m *Members) hear(msg *nats.Msg) {
	var b beat
	if json.Unmarshal(msg.Data, &b) != nil || b.ID == "" {
		return
	}
	if with(m, func(r *roster, now time.Time) bool { return r.hear(b, now) && b.ID != r.self }) {
		m.Announce()
	}
}

func with[T any](m *Members, ask func(*roster, time.Time) T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ask(&m.roster, time.Now())
}

// Alive reports whether another node may still be running.
func (m *Members) Alive(node events.NodeID) bool {
	return with(m, func(r *roster, now time.Time) bool { return r.alive(node, now) })
}

// Chosen reports whether this node is to take up a session that has no live owner.
func (m *Members) Chosen(mark journal.Mark) bool {
	return with(m, func(r *roster, now time.Time) bool {
		chosen := !r.deaf(now) && r.heir(mark, now) == r.self
		if chosen {
			r.count(r.self)
		}
		return chosen
	})
}

// HasRoom reports whether any node can take new work.
func (m *Members) HasRoom() bool {
	return with(m, func(r *roster, now time.Time) bool { return r.deaf(now) || r.lightest(now) != "" })
}

// Down reports whether the node of that name is known not to be running.
func (m *Members) Down(name string) bool {
	return with(m, func(r *roster, now time.Time) bool {
		_, present := r.named(name, now)
		return !present && r.sure(now)
	})
}

// Nodes lists the running nodes by name.
func (m *Members) Nodes() []client.Node {
	return with(m, func(r *roster, now time.Time) (nodes []client.Node) {
		for _, member := range r.present(now) {
			nodes = append(nodes, member.Node)
		}
		return nodes
	})
}

// place chooses a node for new work, or gives "".
func (m *Members) place() events.NodeID {
	return with(m, func(r *roster, now time.Time) events.NodeID {
		node := r.lightest(now)
		r.count(node)
		return node
	})
}

// find gives the running node of that name, or "".
func (m *Members) find(name string) events.NodeID {
	return with(m, func(r *roster, now time.Time) events.NodeID {
		member, _ := r.named(name, now)
		return member.ID
	})
}

// Alone is false, since another node may join at any time.
func (*Members) Alone() bool { return false }
