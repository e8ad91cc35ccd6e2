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

	"harness-node/events"
	"harness-node/events/journal"
)

// members sends this node's heartbeats, and keeps its roster by those that it hears.
type members struct {
	conn    *nats.Conn
	subject string
	// describe says how this node stands.
	describe func() Status
	sub      *nats.Subscription
	stop     context.CancelFunc
	beating  sync.WaitGroup
	left     atomic.Bool

	mu     sync.Mutex
	roster roster
}

// newMembers returns a roster on which nobody is chosen or given up until join.
func newMembers(conn *nats.Conn, prefix string, self events.NodeID, describe func() Status) *members {
	return &members{
		conn: conn, subject: prefix + ".nodes.beat", describe: describe,
		roster: roster{self: self, members: map[events.NodeID]member{}},
	}
}

// join starts the heartbeats. The others answer the first at once.
func (m *members) join() (err error) {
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
func (m *members) Announce() { m.publish(heartbeat{Status: m.describe(), Left: m.left.Load()}) }

// leave tells the others that this node has stopped. It returns once none of them is draining, or at stayUntil.
func (m *members) leave(stayUntil time.Time) {
	if m.stop == nil {
		return
	}
	m.stop()
	m.beating.Wait()
	m.left.Store(true)
	m.Announce()
	_ = m.conn.FlushTimeout(beatEvery) // if this fails, silence says the same a little later
	for time.Now().Before(stayUntil) && slices.ContainsFunc(m.Nodes(), func(n Status) bool { return n.Draining }) {
		time.Sleep(retryEvery)
	}
	_ = m.sub.Unsubscribe() // it fails only on a closed connection
}

// publish sends nothing while the connection is down: a heartbeat that waited would be a lie.
func (m *members) publish(b heartbeat) {
	if data, err := json.Marshal(b); err == nil && m.conn.IsConnected() {
		_ = m.conn.Publish(m.subject, data) // the next one follows soon
	}
}

func (m *members) hear(msg *nats.Msg) {
	var b heartbeat
	if json.Unmarshal(msg.Data, &b) != nil || b.ID == "" {
		return
	}
	if withRoster(m, func(r *roster, now time.Time) bool { return r.hear(b, now) && b.ID != r.self }) {
		m.Announce()
	}
}

// withRoster puts a question to the roster under the lock, at the present time.
func withRoster[T any](m *members, ask func(*roster, time.Time) T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ask(&m.roster, time.Now())
}

// Alive reports whether another node may still be running.
func (m *members) Alive(node events.NodeID) bool {
	return withRoster(m, func(r *roster, now time.Time) bool { return r.alive(node, now) })
}

// Chosen reports whether this node is to take up a session that has no live owner.
func (m *members) Chosen(mark journal.Mark) bool {
	return withRoster(m, func(r *roster, now time.Time) bool {
		return !r.cutOff(now) && r.nextOwner(mark, now) == r.self
	})
}

// HasRoom reports whether any node that may run a session with that pin can take new work.
func (m *members) HasRoom(pin string) bool {
	return withRoster(m, func(r *roster, now time.Time) bool {
		return slices.ContainsFunc(r.present(now), func(m member) bool { return m.hasRoom() && m.mayRun(pin) })
	})
}

// Down reports whether the node of that name is known not to be running.
func (m *members) Down(name string) bool {
	return withRoster(m, func(r *roster, now time.Time) bool {
		_, present := r.named(name, now)
		return !present && r.trustsSilence(now)
	})
}

// Nodes lists the running nodes by name.
func (m *members) Nodes() []Status {
	return withRoster(m, func(r *roster, now time.Time) (nodes []Status) {
		for _, member := range r.present(now) {
			nodes = append(nodes, member.Status)
		}
		return nodes
	})
}

// Lost lists, by name, the nodes that have fallen silent without leaving.
func (m *members) Lost() []Status { return withRoster(m, (*roster).lost) }

// place chooses a node for new work, or gives "". lastNode may be empty.
func (m *members) place(lastNode string) events.NodeID {
	return withRoster(m, func(r *roster, now time.Time) events.NodeID {
		node := r.placeFor(lastNode, now)
		r.count(node)
		return node
	})
}

// find gives the running node of that name, or "".
func (m *members) find(name string) events.NodeID {
	return withRoster(m, func(r *roster, now time.Time) events.NodeID {
		member, _ := r.named(name, now)
		return member.ID
	})
}

// Alone is false, since another node may join at any time.
func (*members) Alone() bool { return false }
