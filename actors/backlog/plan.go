package backlog

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"harness-node/events"
	"harness-node/events/journal"
)

const (
	// maxNew bounds the new work that one plan starts, so that planning is quick whatever the room.
	maxNew = 256
	// Under a dollar cap, firstGoals may begin before anything is known of their cost. After that
	// a goal is taken to cost as much as callsPerGoal calls, until one has been achieved.
	firstGoals   = 4
	callsPerGoal = 20
	// lookAhead is how far the horizon moves at a time.
	lookAhead = time.Minute
)

// World is everything beside the backlog that a plan depends on.
type World struct {
	Now  time.Time
	Self events.NodeID
	// Places is how many this node has in all, and Clones how many of them may fetch a repository at once.
	Places, Clones int
	// Loaded says that the whole index has been read. Until then, nothing starts that has to be weighed against others.
	Loaded bool
	// Attended reports whether this node has the session in memory, or has just failed with it.
	Attended func(sessionID string) bool
	Peers    Peers
	// Allowance says what the limits that a payer's sessions share leave at present.
	Allowance func(events.Payer) Allowance
}

// Peers is what a node knows of the others.
type Peers interface {
	// Alive reports whether another node may still be running.
	Alive(node events.NodeID) bool
	// Chosen reports whether this node is the one to take up a session that has no live owner.
	Chosen(mark journal.Mark) bool
	// HasRoom reports whether any node that may run a session with that pin has a place free.
	HasRoom(pin string) bool
}

// Allowance is what shared limits leave. The zero value leaves everything.
type Allowance struct {
	// Closed, if set, is why nothing may start.
	Closed *events.Waiting
	// MaxRunning, if set, bounds the sessions at work on all nodes. Elsewhere counts those on the others.
	MaxRunning, Elsewhere int
	// Capped says that only LeftUSD may still be spent. CallUSD is the mean cost of a model call so far.
	Capped           bool
	LeftUSD, CallUSD float64
}

// Start is a session for this node to take up.
type Start struct {
	SessionID string
	// Revision is that of its mark.
	Revision journal.Revision
	Owner    events.NodeID
	Payer    events.Payer
	// Workdir, Pin and Suspicion are what the place was given for.
	Workdir, Pin string
	Suspicion    events.Suspicion
}

func (it *item) start() Start {
	n := it.needs()
	return Start{it.id, it.revision, it.owner(), n.payer, n.workdir, n.pin, n.suspicion}
}

// Tick finds the sessions whose time has come or whose owner is gone, and plans. It also
// returns those of them that got no place. They are to be woken all the same, so that they
// can pause at a deadline, or else say that they are queued.
func (b *Backlog) Tick(w World) (placed, unplaced []Start) {
	if nanos(w.Now) >= b.horizon {
		b.horizon = nanos(w.Now.Add(lookAhead))
		for _, it := range b.items {
			if it.wakeAt != 0 && b.mayBecomeDue(it) {
				b.watched[it] = struct{}{}
			}
		}
	}
	var due, changed []*item
	for it := range b.watched {
		isDue := it.local == nil && it.isDue(w)
		if isDue {
			due = append(due, it)
		}
		if isDue != it.due {
			changed = append(changed, it)
		}
	}
	for _, it := range changed {
		b.change(it.id, func(it *item) { it.due = !it.due })
	}
	placed = b.Plan(w)
	slices.SortFunc(due, order)
	for _, it := range due {
		if w.Loaded && !it.placed && (it.owner() == w.Self || w.Peers.Chosen(it.mark())) {
			unplaced = append(unplaced, it.start())
		}
	}
	return placed, unplaced
}

func (it *item) isDue(w World) bool {
	if it.owner() == "" {
		return it.wakeAt <= nanos(w.Now) && !w.Attended(it.id)
	}
	return (it.owner() == w.Self || !w.Peers.Alive(it.owner())) && !w.Attended(it.id)
}

// Plan gives out this node's free places. Each goes to the line whose next session has the
// highest priority. Among equals it goes to the one with the fewest at work, and then to the
// one that has waited longest for its turn.
func (b *Backlog) Plan(w World) (placed []Start) {
	if b.places >= w.Places {
		return nil
	}
	p := planner{Backlog: b, World: w, pins: map[string]destination{}, shutOut: map[unique.Handle[needs]]bool{}}
	for _, l := range b.lines {
		if len(l.ready) > 0 {
			p.cursors = append(p.cursors, &cursor{line: l, Allowance: w.Allowance(l.payer)})
		}
	}
	for b.places < w.Places {
		if p.cursors = slices.DeleteFunc(p.cursors, func(c *cursor) bool { return !p.seek(c) }); len(p.cursors) == 0 {
			break
		}
		c := slices.MinFunc(p.cursors, compareTurns)
		it := c.head()
		if !it.begun() {
			p.fresh++
		}
		if c.to == elsewhere { // that node comes to the same plan, so the session counts as started
			c.next, c.allotted = c.next+1, c.allotted+1
			continue
		}
		b.turns++
		c.lastTurn = b.turns
		b.beginTrial(it, w.Now)
		b.change(it.id, func(it *item) {
			it.local, it.placed, it.due = it.want().with(func(n *needs) { n.begun, n.queued = true, false }), true, false
		})
		placed = append(placed, it.start())
	}
	return placed
}

// destination says which node is to start a session.
type destination int

const (
	nowhere destination = iota
	here
	elsewhere
)

type planner struct {
	*Backlog
	World
	cursors []*cursor
	// pins remembers where the sessions with each pin go.
	pins map[string]destination
	// shutOut remembers the kinds of session that cannot start. Nothing in a plan lets one in again.
	shutOut map[unique.Handle[needs]]bool
	// fresh counts the sessions so far that had not begun.
	fresh int
}

// cursor is how far a plan has come in one line.
type cursor struct {
	*line
	Allowance
	// next is the index in ready of the next session to consider, and to is where that one goes.
	next int
	to   destination
	// allotted counts the sessions that this plan has left to other nodes.
	allotted int
}

func (c *cursor) head() *item { return c.ready[c.next] }

func compareTurns(a, b *cursor) int {
	return cmp.Or(
		cmp.Compare(b.head().needs().priority, a.head().needs().priority),
		cmp.Compare(a.occupied+a.allotted, b.occupied+b.allotted),
		cmp.Compare(a.lastTurn, b.lastTurn),
		order(a.head(), b.head()),
	)
}

// seek moves a cursor to the next session that may start, and reports whether there is one.
func (p *planner) seek(c *cursor) bool {
	if c.Closed != nil || c.MaxRunning > 0 && c.places+c.Elsewhere+c.allotted >= c.MaxRunning {
		return false
	}
	takesNew := p.fresh < maxNew && !c.full() && p.affordsAnother(c)
	for passed := 0; c.next < len(c.ready); c.next++ {
		it := c.head()
		n, begun := it.needs(), it.begun()
		switch {
		case !begun && !takesNew: // the rest of this priority have not begun either
			c.next = c.endOfPriority(n.priority) - 1
		case p.isShutOut(it.want().needs):
			// A long line is often of a few kinds, as when all its goals wait to clone.
			if passed++; passed == len(c.kinds) && !p.admitsSome(c) {
				return false
			}
		default:
			if c.to = p.destination(it); c.to != nowhere {
				return true
			}
		}
	}
	return false
}

func (c *cursor) endOfPriority(priority int) int {
	i, _ := slices.BinarySearchFunc(c.ready, priority, func(it *item, priority int) int {
		return cmp.Or(cmp.Compare(priority, it.needs().priority), -1)
	})
	return i
}

// full reports whether new work would take a place that begun work is about to need.
func (c *cursor) full() bool { return c.MaxRunning > 0 && c.occupied+c.allotted >= c.MaxRunning }

// affordsAnother reports whether what is left under a cap is likely to finish one more goal
// beside those that have begun. Those count in full, since the first goals to finish are the cheap ones.
func (b *Backlog) affordsAnother(c *cursor) bool {
	begun := c.begun + c.allotted
	if !c.Capped || begun == 0 {
		return true
	}
	goal := callsPerGoal * c.CallUSD
	if e := b.ended[c.payer]; e.sessions > 0 {
		goal = max(c.CallUSD, e.costUSD/float64(e.sessions))
	} else if goal == 0 {
		return begun < firstGoals
	}
	return float64(begun+1)*goal <= c.LeftUSD
}

func (p *planner) isShutOut(kind unique.Handle[needs]) bool {
	if p.shutOut[kind] {
		return true
	}
	n := kind.Value()
	shut := !p.Loaded && (n.queued || n.workdir != "" || n.payer != events.Payer{}) || n.clones && p.clones >= p.Clones || p.awaitsTrial(n, p.Now)
	if !shut && !n.begun && n.workdir != "" {
		_, shut = p.holder(n)
	}
	if shut {
		p.shutOut[kind] = true
	}
	return shut
}

func (p *planner) admitsSome(c *cursor) bool {
	for kind := range c.kinds {
		if !p.isShutOut(kind) {
			return true
		}
	}
	return false
}

func (p *planner) destination(it *item) destination {
	pin := it.needs().pin
	switch known, isKnown := p.pins[pin]; {
	case it.local != nil:
		return here
	case p.Attended(it.id):
		return nowhere
	case it.owner() == p.Self:
		return here
	case isKnown:
		return known
	}
	to := nowhere
	if p.Peers.Chosen(it.mark()) {
		to = here
	} else if p.Peers.HasRoom(pin) {
		to = elsewhere
	}
	if pin != "" {
		p.pins[pin] = to
	}
	return to
}
