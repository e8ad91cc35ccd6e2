// Package cluster lets nodes that share a store act as one: it knows who is
// alive, chooses who takes which session, and carries commands to the owner.
// None of this is needed for safety, which rests on the journal's fence alone.
package cluster

import (
	"context"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
)

// Cluster is all the nodes on a store, as one of them sees it. Lone and Shared return
// its two kinds, and the rest of a node does not need to know which it has.
type Cluster interface {
	actors.Peers

	// Join makes the node known, once it can take commands. It comes before Send and Evict.
	Join(Local) error
	// Announce tells the other nodes at once how this one stands.
	Announce()
	// Leave undoes Join. It returns once no other node is draining, or at stayUntil.
	Leave(stayUntil time.Time)

	// Nodes lists the running nodes by name.
	Nodes() []Status
	// Lost lists, by name, the nodes that have fallen silent without leaving.
	Lost() []Status
	// Down reports whether the node of that name is known not to be running.
	Down(name string) bool

	// Send takes a command to a session, on whichever node runs it.
	Send(ctx context.Context, sessionID, key string, command session.Command) (session.Result, error)
	// Evict stops a session, on whichever node runs it.
	Evict(ctx context.Context, sessionID string) error
	// Diff fetches the changes to a session's workdir from the node of that name.
	Diff(ctx context.Context, node, sessionID string) ([]byte, error)
}

// Status is how a node stands.
type Status struct {
	// Name lasts across restarts, and ID does not.
	Name    string        `json:"name"`
	ID      events.NodeID `json:"id"`
	Version string        `json:"version"`
	// Sessions counts those at work on the node, and Capacity is its max_active_sessions.
	Sessions int  `json:"sessions"`
	Capacity int  `json:"capacity"`
	Draining bool `json:"draining"`
	// Trouble is what is wrong with the node's store. A node whose disk is full is given no work.
	Trouble client.Trouble `json:"trouble,omitzero"`
	// DownSince is set only by Lost, and is no part of a heartbeat.
	DownSince time.Time `json:"-"`
}

// Supervisor runs the sessions of one node.
type Supervisor interface {
	Send(ctx context.Context, sessionID, key string, command session.Command) (session.Result, error)
	Evict(ctx context.Context, sessionID string) error
	Runs(sessionID string) bool
	EvictTaken()
}

// Local is what a node brings to its cluster.
type Local struct {
	Supervisor Supervisor
	// EvictForPeer is what the node does when another calls Evict.
	EvictForPeer func(ctx context.Context, sessionID string) error
	// DiffForPeer is the same for Diff.
	DiffForPeer func(ctx context.Context, sessionID string) ([]byte, error)
}
