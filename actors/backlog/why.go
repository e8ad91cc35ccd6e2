package backlog

import (
	"cmp"
	"fmt"

	"harness-node/events"
)

// Why says what a queued session waits for.
func (b *Backlog) Why(sessionID string, w World) *events.Waiting {
	it := b.items[sessionID]
	if it == nil || it.placed {
		return &events.Waiting{For: events.WaitRoom}
	}
	n := it.needs()
	c := &cursor{line: b.lines[n.payer], Allowance: w.Allowance(n.payer)}
	if c.Closed != nil {
		return c.Closed
	}
	if id := b.unmet(it); id != "" {
		if _, paused := b.paused[id]; paused {
			id += ", which is paused"
		}
		return &events.Waiting{For: events.WaitGoal, Detail: id}
	}
	if id, held := b.holder(n); held && !n.begun && n.workdir != "" {
		return &events.Waiting{For: events.WaitWorkdir, Detail: cmp.Or(id, "a goal in a subfolder") + " is at work there"}
	}
	switch {
	case b.awaitsTrial(n, w.Now):
		return &events.Waiting{For: events.WaitRoom, Detail: "its node kept crashing, so the sessions that were at work go on one at a time"}
	case c.full():
		return &events.Waiting{For: events.WaitBatch, Detail: fmt.Sprintf("max_concurrent is %d", c.MaxRunning)}
	case !it.begun() && !b.affordsAnother(c):
		return &events.Waiting{For: events.WaitBudget, Detail: "what is left of max_cost_usd is kept for the goals that have begun"}
	case !w.Peers.HasRoom(n.pin) || b.places >= w.Places:
		return &events.Waiting{For: events.WaitRoom, Detail: "no node has room under max_active_sessions"}
	case n.clones && b.clones >= w.Clones:
		return &events.Waiting{For: events.WaitRoom, Detail: "other goals are being cloned"}
	}
	return &events.Waiting{For: events.WaitRoom}
}
