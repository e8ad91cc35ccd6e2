// Package cluster lets nodes that share a store act as one: it knows who is
// alive, chooses who takes which session, and carries commands to the owner.
// None of this is needed for safety, which rests on the journal's fence alone.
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
	// deafAfter is the gap in a node's own heartbeats that shows it may have missed those of others.
	deafAfter = time.Second
	// forgetAfter is how long a node that has left or died is remembered.
	forgetAfter = time.Minute
)

// beat is a heartbeat.
type beat struct {
	client.Node
	// Left says that the node has stopped, so that nobody need wait out its silence.
	Left bool `json:"left,omitzero"`
}

type member struct {
	beat
	heardAt time.Time
}

func (m member) hasRoom() bool { return !m.Draining && m.Sessions < m.Capacity }

// roster is what one node has heard. It is pure: the time is passed in.
type roster struct {
	self    events.NodeID
	members map[events.NodeID]member
	// listeningSince begins the unbroken run in which the node has heard itself.
	listeningSince time.Time
}

// hear takes a heartbeat, and reports whether its sender is new.
func (r *roster) hear(b beat, now time.Time) bool {
	if b.ID == r.self && r.deaf(now) {
		r.listeningSince = now
	}
	_, known := r.members[b.ID]
	r.members[b.ID] = member{b, now}
	maps.DeleteFunc(r.members, func(_ events.NodeID, m member) bool { return now.Sub(m.heardAt) > forgetAfter })
	return !known
}

// deaf reports whether the node is frozen or cut off, or has only just stopped being so.
func (r *roster) deaf(now time.Time) bool { return now.Sub(r.members[r.self].heardAt) > deafAfter }

// sure reports whether the node has listened for long enough to read anything into silence.
func (r *roster) sure(now time.Time) bool {
	return !r.deaf(now) && now.Sub(r.listeningSince) >= deadAfter
}

func (r *roster) alive(id events.NodeID, now time.Time) bool {
	m := r.members[id]
	return !m.Left && (now.Sub(m.heardAt) < deadAfter || !r.sure(now))
}

// present lists the nodes that have been heard lately, by name.
func (r *roster) present(now time.Time) []member {
	members := slices.DeleteFunc(slices.Collect(maps.Values(r.members)), func(m member) bool {
		return m.Left || now.Sub(m.heardAt) >= deadAfter
	})
	// Of two runs of one node, the later comes first.
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.heardAt.Compare(a.heardAt)) })
	return slices.CompactFunc(members, func(a, b member) bool { return a.Name == b.Name })
}

func (r *roster) named(name string, now time.Time) (member, bool) {
	members := r.present(now)
	if i := slices.IndexFunc(members, func(m member) bool { return m.Name == name }); i >= 0 {
		return members[i], true
	}
	return member{}, false
}

// heir is the node that takes up a session with no live owner, or "" while none
// has room. Nodes that have heard the same agree on it without a word.
func (r *roster) heir(mark journal.Mark, now time.Time) (heir events.NodeID) {
	var best uint64
	for _, m := range r.present(now) {
		sum := sha256.Sum256([]byte(m.Name + mark.SessionID))
		if score := binary.BigEndian.Uint64(sum[:]); m.hasRoom() && (mark.Pin == "" || mark.Pin == m.Name) && score >= best {
			heir, best = m.ID, score
		}
	}
	return heir
}

// lightest is the node with the most room for new work, or "" if none has any.
func (r *roster) lightest(now time.Time) events.NodeID {
	// A node that has missed a few heartbeats would only keep the sender waiting.
	open := slices.DeleteFunc(r.present(now), func(m member) bool { return !m.hasRoom() || now.Sub(m.heardAt) > deafAfter })
	if len(open) == 0 {
		return ""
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
