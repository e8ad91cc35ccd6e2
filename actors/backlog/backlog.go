// Package backlog decides which sessions may work. It is pure: it does no I/O, reads no
// clock and takes no lock.
//
// A session needs a place for as long as it has a task under way. Each node keeps a Backlog
// of all sessions with work to do, from the marks in the index and from what its own actors
// ask for. Every node plans in the same order, and starts the sessions that fall to it.
package backlog

import (
	"maps"
	"slices"

	"harness-node/events"
	"harness-node/events/journal"
)

// Backlog is one node's view of the sessions that have work to do.
type Backlog struct {
	items map[string]*item
	// watched are the items that may become due: those with an owner, or a time to wake before
	// horizon. Those with a later one, such as a night's goals with a deadline, cost a Tick nothing.
	watched map[*item]struct{}
	horizon int64
	// paused are the sessions that a goal with "after" has to wait for, beside the items.
	paused map[string]struct{}
	// followers has, for each session, the items that come after it.
	followers map[string]map[*item]struct{}
	lines     map[events.Payer]*line
	// ended is what the achieved sessions of each payer cost.
	ended map[events.Payer]ended
	// holders has the goals that have begun in each workdir, and below counts those in its subfolders.
	holders map[string][]*item
	below   map[string]int
	// places counts those given out on this node, and clones those among them that are fetching a repository.
	places, clones int
	// queued counts the items that want a place.
	queued int
	// turns counts the starts, and so tells which line had one last.
	turns  uint64
	trials map[events.Suspicion]*trials
}

type ended struct {
	sessions int
	costUSD  float64
}

// New returns an empty backlog.
func New() *Backlog {
	return &Backlog{
		items: map[string]*item{}, watched: map[*item]struct{}{}, paused: map[string]struct{}{}, followers: map[string]map[*item]struct{}{},
		lines: map[events.Payer]*line{}, ended: map[events.Payer]ended{}, holders: map[string][]*item{}, below: map[string]int{},
		trials: map[events.Suspicion]*trials{events.Suspect: {}, events.PrimeSuspect: {}},
	}
}

// Note takes in changes to the index. It sorts them by arrival, since a line grows cheaply at its end.
func (b *Backlog) Note(marks []journal.Mark) {
	slices.SortFunc(marks, func(a, b journal.Mark) int { return a.Ticket.Since.Compare(b.Ticket.Since) })
	for _, mark := range marks {
		b.watchEnd(mark.SessionID, func() { b.note(mark) })
	}
}

func (b *Backlog) note(mark journal.Mark) {
	delete(b.paused, mark.SessionID)
	switch payer := mark.Ticket.Payer; {
	case mark.Status == events.StatusPaused:
		b.paused[mark.SessionID] = struct{}{}
	case mark.Status == events.StatusAchieved && payer != events.Payer{} && !mark.NeedsNode():
		b.ended[payer] = ended{b.ended[payer].sessions + 1, b.ended[payer].costUSD + mark.CostUSD}
	}
	if mark.NeedsNode() || !mark.Ticket.Since.IsZero() || b.items[mark.SessionID] != nil {
		b.change(mark.SessionID, func(it *item) { it.setMark(mark) })
	}
}

// Ask puts a session that is in this node's memory in line for a place.
func (b *Backlog) Ask(sessionID string, ticket events.Ticket, pin string) {
	b.watchEnd(sessionID, func() {
		b.change(sessionID, func(it *item) { it.local, it.placed = new(wantOf(ticket, pin, "")), false })
	})
}

// Cloned notes that a session with a place has its repository, so that another may fetch one.
func (b *Backlog) Cloned(sessionID string) {
	b.revise(sessionID, func(n *needs) { n.clones = false })
}

// revise changes the needs of a session that has a place.
func (b *Backlog) revise(sessionID string, edit func(*needs)) {
	b.change(sessionID, func(it *item) {
		if it.placed {
			it.local = it.local.with(edit)
		}
	})
}

// Release takes back a session's place, or its request for one.
func (b *Backlog) Release(sessionID string) {
	b.watchEnd(sessionID, func() {
		b.change(sessionID, func(it *item) { it.local, it.placed = nil, false })
	})
}

// watchEnd runs edit, and looks again at a session's followers if that has ended its work, or begun it anew.
func (b *Backlog) watchEnd(sessionID string, edit func()) {
	was := b.pending(sessionID)
	if edit(); b.pending(sessionID) != was {
		for _, follower := range slices.SortedFunc(maps.Keys(b.followers[sessionID]), order) {
			b.change(follower.id, func(*item) {})
		}
	}
}

// change is the only way in which an item changes, and keeps all the lists and counts true.
func (b *Backlog) change(sessionID string, edit func(*item)) {
	it := b.items[sessionID]
	if it == nil {
		it = &item{id: sessionID, stored: wantOf(events.Ticket{}, "", "")}
	} else {
		b.tally(it, -1)
	}
	left := b.lines[it.needs().payer]
	edit(it)
	if it.unfinished() || it.local != nil {
		b.items[sessionID], it.blocked = it, b.unmet(it) != ""
		b.tally(it, 1)
	} else {
		delete(b.items, sessionID)
	}
	if left != nil && left.size == 0 {
		delete(b.lines, left.payer)
	}
}

// tally adds an item to the lists and counts or, if n is -1, takes it out.
func (b *Backlog) tally(it *item, n int) {
	needs := it.needs()
	l := b.lines[needs.payer]
	if l == nil {
		l = newLine(needs.payer)
		b.lines[needs.payer] = l
	}
	count := func(counter *int, applies bool) {
		if applies {
			*counter += n
		}
	}
	count(&l.size, true)
	count(&l.places, it.placed)
	count(&l.begun, needs.begun)
	count(&l.blocked, it.ready() && it.blocked)
	count(&l.occupied, it.occupies())
	count(&b.queued, it.ready())
	count(&b.places, it.placed)
	count(&b.clones, it.placed && needs.clones)
	if t := b.trials[needs.suspicion]; t != nil {
		t.size += n
	}

	if it.ready() && !it.blocked {
		l.tallyReady(it, n)
	}
	if delete(b.watched, it); n > 0 && b.mayBecomeDue(it) {
		b.watched[it] = struct{}{}
	}
	for id := range needs.earlier() {
		b.tallyFollower(it, id, n)
	}
	if needs.begun && needs.workdir != "" {
		b.tallyHolder(it, needs, n)
	}
}

// mayBecomeDue leaves out a session that has or asks for a place here, so that a Tick costs nothing for
// those at work. One that still counts as due stays until the next Tick has seen that it is not.
func (b *Backlog) mayBecomeDue(it *item) bool {
	if it.local != nil && !it.due {
		return false
	}
	return it.owner() != "" || it.wakeAt != 0 && it.wakeAt <= b.horizon
}

func (b *Backlog) tallyFollower(it *item, of string, n int) {
	if b.followers[of] == nil {
		b.followers[of] = map[*item]struct{}{}
	}
	if n > 0 {
		b.followers[of][it] = struct{}{}
	} else if delete(b.followers[of], it); len(b.followers[of]) == 0 {
		delete(b.followers, of)
	}
}

// unmet is a goal that the item comes after and that has not ended yet, or "". Whether one that
// has ended was achieved is for the session to find out, which can then pause and say why not.
func (b *Backlog) unmet(it *item) string {
	for id := range it.needs().earlier() {
		if b.pending(id) {
			return id
		}
	}
	return ""
}

// After lists the goals that a session in the backlog comes after, if it has not started.
func (b *Backlog) After(sessionID string) []string {
	if it := b.items[sessionID]; it != nil {
		return slices.Collect(it.needs().earlier())
	}
	return nil
}

func (b *Backlog) pending(sessionID string) bool {
	_, paused := b.paused[sessionID]
	return paused || b.items[sessionID] != nil
}

// Queued counts the sessions that want a place.
func (b *Backlog) Queued() int { return b.queued }

// Activity says how the sessions of a payer stand.
type Activity struct {
	// Unfinished counts those with work to do. Among them, AtWork are running on some
	// node, and Blocked come after a goal that is not achieved yet.
	Unfinished, AtWork, Blocked int
}

// Activity sums up the lines whose payer is wanted.
func (b *Backlog) Activity(wanted func(events.Payer) bool) (a Activity) {
	for payer, l := range b.lines {
		if !wanted(payer) {
			continue
		}
		a = Activity{a.Unfinished + l.size, a.AtWork + l.occupied, a.Blocked + l.blocked}
	}
	return a
}
