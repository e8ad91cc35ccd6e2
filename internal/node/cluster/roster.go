package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
)

const (
	beatEvery = 250 * time.Millisecond
	// deadAfter is the silence after which a node's sessions are taken over.
	deadAfter = 2 * time.Second
	// cutOffAfter is the gap in a node's own heartbeats that shows it may have missed those of others.
	cutOffAfter = time.Second
	// forgetAfter is how long a node that has left is remembered.
	forgetAfter = time.Minute
	// missFor is how long a node that has died is reported as down, so that the morning shows what the night lost.
	missFor = 24 * time.Hour
)

// heartbeat is what a node publishes about itself. Nodes of different versions read each other's, so its JSON must not change.
type heartbeat struct {
	Status
	// Left says that the node has stopped, so that nobody need wait out its silence.
	Left bool `json:"left,omitzero"`
}

// member is a node as it was last heard.
type member struct {
	heartbeat
	heardAt time.Time
}

func (m member) hasRoom() bool { return m.mayRun("") && m.Sessions < m.Capacity }

// mayRun reports whether the node takes sessions with that pin, when it has room.
func (m member) mayRun(pin string) bool {
	return !m.Draining && m.Trouble.Kind != client.TroubleDiskFull && (pin == "" || pin == m.Name)
}

// roster is what one node has heard. It is pure: the time is passed in.
type roster struct {
	self    events.NodeID
	members map[events.NodeID]member
	// listeningSince begins the unbroken run in which the node has heard itself.
	listeningSince time.Time
}

// hear takes a heartbeat, and reports whether its sender is new, or has long been away.
func (r *roster) hear(b heartbeat, now time.Time) bool {
	if b.ID == r.self && r.cutOff(now) {
		r.listeningSince = now
	}
	last, known := r.members[b.ID]
	r.members[b.ID] = member{b, now}
	maps.DeleteFunc(r.members, func(_ events.NodeID, m member) bool {
		silence := now.Sub(m.heardAt)
		return silence > missFor || silence > forgetAfter && m.Left || silence > deadAfter && !m.Left && m.Name == b.Name
	})
	return !known || now.Sub(last.heardAt) > forgetAfter
}

// cutOff reports whether the node has missed its own heartbeats. It is then frozen or
// disconnected, or was until a moment ago, and may have missed those of the others too.
func (r *roster) cutOff(now time.Time) bool { return now.Sub(r.members[r.self].heardAt) > cutOffAfter }

// trustsSilence reports whether the node has listened without a break for long enough
// to conclude that a node it has not heard is dead.
func (r *roster) trustsSilence(now time.Time) bool {
	return !r.cutOff(now) && now.Sub(r.listeningSince) >= deadAfter
}

// alive gives a node the benefit of the doubt: it is dead only if it has said so, or if
// it has been silent for deadAfter while this node was listening.
func (r *roster) alive(id events.NodeID, now time.Time) bool {
	m := r.members[id]
	return !m.Left && (now.Sub(m.heardAt) < deadAfter || !r.trustsSilence(now))
}

// present lists the nodes that have been heard lately, by name.
func (r *roster) present(now time.Time) []member {
	return latestRuns(slices.DeleteFunc(slices.Collect(maps.Values(r.members)), func(m member) bool {
		return m.Left || now.Sub(m.heardAt) >= deadAfter
	}))
}

// latestRuns sorts members by name, and keeps of each node the run that was heard last.
func latestRuns(members []member) []member {
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.heardAt.Compare(a.heardAt)) })
	return slices.CompactFunc(members, func(a, b member) bool { return a.Name == b.Name })
}

// lost lists the nodes whose latest run has fallen silent without leaving, by name.
func (r *roster) lost(now time.Time) (nodes []Status) {
	for _, m := range latestRuns(slices.Collect(maps.Values(r.members))) {
		if !m.Left && !r.alive(m.ID, now) {
			m.DownSince = m.heardAt.UTC()
			nodes = append(nodes, m.Status)
		}
	}
	return nodes
}

func (r *roster) named(name string, now time.Time) (member, bool) {
	members := r.present(now)
	if i := slices.IndexFunc(members, func(m member) bool { return m.Name == name }); i >= 0 {
		return members[i], true
	}
	return member{}, false
}

// nextOwner is the node that takes up a session with no live owner, or "" if none may.
// A node with room comes before any that is full, which can only queue the session. Among
// those, the one on which it last worked comes first, since it would start cold on any other.
//
// This is rendezvous hashing: each node's name is hashed with the session's ID, and the
// highest score wins. Nodes that have heard the same heartbeats therefore agree without
// exchanging a message, and a dead node's sessions are spread over all the others.
func (r *roster) nextOwner(mark journal.Mark, now time.Time) (owner events.NodeID) {
	var best uint64
	for _, m := range r.present(now) {
		sum := sha256.Sum256([]byte(m.Name + mark.SessionID))
		score := binary.BigEndian.Uint64(sum[:]) >> 2
		if m.hasRoom() && m.Name == mark.Ticket.LastNode {
			score |= 3 << 62
		} else if m.hasRoom() {
			score |= 2 << 62
		}
		if m.mayRun(mark.Pin) && score >= best {
			owner, best = m.ID, score
		}
	}
	return owner
}

// placeFor is the node for a session's new work: the one of that name, on which it last worked, or
// else the one with the most room. It is "" if none has any.
func (r *roster) placeFor(lastNode string, now time.Time) events.NodeID {
	// A node that has missed a few heartbeats would only keep the sender waiting.
	open := slices.DeleteFunc(r.present(now), func(m member) bool { return !m.hasRoom() || now.Sub(m.heardAt) > cutOffAfter })
	if len(open) == 0 {
		return ""
	} else if i := slices.IndexFunc(open, func(m member) bool { return m.Name == lastNode }); i >= 0 {
		return open[i].ID
	}
	return slices.MinFunc(open, func(a, b member) int { return cmp.Compare(a.Sessions*b.Capacity, b.Sessions*a.Capacity) }).ID
}

// count adds a session to a node's load until its next heartbeat, so that a burst is spread too.
func (r *roster) count(id events.NodeID) {
	if m, known := r.members[id]; known {
		m.Sessions++
		r.members[id] = m
	}
}
