package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"harness-node/actors"
	"harness-node/events"
)

// recountAfter keeps refusals cheap for a node that is full.
const recountAfter = 250 * time.Millisecond

// room remembers when the node was last found to be full.
type room struct {
	sync.Mutex
	fullAt time.Time
}

// checkRoom refuses new work at max_active_sessions. Requests that arrive together may all get the last place.
func (n *Node) checkRoom(ctx context.Context) error {
	limit := n.config.MaxActiveSessions
	if n.sessions.Held() < limit {
		return nil
	}
	n.room.Lock()
	defer n.room.Unlock()
	if time.Since(n.room.fullAt) > recountAfter {
		if n.working(ctx) < limit {
			return nil
		}
		n.room.fullAt = time.Now()
	}
	return actors.Refuse(actors.Full, "the node is at its max_active_sessions of %d: try again later", limit)
}

// working counts the sessions in memory, less the idle ones that have yet to leave it.
func (n *Node) working(ctx context.Context) int {
	var held []events.Session
	for _, mark := range n.journal.Marks(time.Time{}) {
		if mark.Owner == n.id {
			held = append(held, events.Session{ID: mark.SessionID, State: events.StateIdle})
		}
	}
	n.sessions.Overlay(ctx, held)
	return len(slices.DeleteFunc(held, func(s events.Session) bool { return s.State == events.StateIdle }))
}
