package backlog

import (
	"cmp"
	"iter"
	"strings"
	"time"
	"unique"

	"harness-node/events"
	"harness-node/events/journal"
)

// item is one session with work to do.
type item struct {
	id string
	// These are from its mark. wakeAt is in nanoseconds since 1970, or zero.
	revision journal.Revision
	wakeAt   int64
	stored   want
	// due says that its time has come, or that its owner has stopped working on it.
	due bool
	// blocked says that it comes after a goal which has not ended.
	blocked bool

	placed bool
	// local takes the place of stored while the session asks this node for a place, or has one.
	local *want
}

func (it *item) setMark(mark journal.Mark) {
	it.revision, it.wakeAt, it.due = mark.Revision, nanos(mark.WakeAt), false
	it.stored = wantOf(mark.Ticket, mark.Pin, mark.Owner)
}

func (it *item) owner() events.NodeID { return it.stored.needs.Value().owner }

func (it *item) mark() journal.Mark {
	n := it.needs()
	return journal.Mark{SessionID: it.id, Revision: it.revision, Owner: it.owner(), Pin: n.pin, Ticket: events.Ticket{LastNode: n.lastNode}}
}

// unfinished also holds for a session that only waits for a command: it keeps its workdir, and others may come after it.
func (it *item) unfinished() bool { return it.owner() != "" || it.wakeAt != 0 || it.stored.since != 0 }

func (it *item) want() *want { return cmp.Or(it.local, &it.stored) }

func (it *item) needs() needs { return it.want().needs.Value() }

// ready reports whether the session wants a place.
func (it *item) ready() bool {
	return !it.placed && (it.local != nil || it.due || it.owner() == "" && it.needs().queued)
}

func (it *item) occupies() bool {
	n := it.needs()
	return it.placed || it.local == nil && !n.queued && (it.owner() != "" || n.stalled)
}

// begun also holds for a session that was at work when its node stopped, whose mark may be older than its work.
func (it *item) begun() bool {
	n := it.needs()
	return n.begun || it.local == nil && !n.queued
}

// order is that of a line: the highest priority first, then what has begun, then the order of arrival.
func order(a, b *item) int {
	if byPriority := cmp.Compare(b.needs().priority, a.needs().priority); byPriority != 0 {
		return byPriority
	}
	if a.begun() != b.begun() {
		if a.begun() {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.want().since, b.want().since), cmp.Compare(a.id, b.id))
}

// nanos gives zero for the zero time. A time too late for it is as good as never.
func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, int64(t.Sub(time.Unix(0, 0))))
}

// needs is the part of a ticket that many sessions have in common, and so is kept once.
type needs struct {
	payer                  events.Payer
	priority               int
	workdir, pin, lastNode string
	// owner is that of the mark, and after has the IDs of the earlier goals, with spaces between them.
	owner                          events.NodeID
	after                          string
	queued, begun, stalled, clones bool
	suspicion                      events.Suspicion
}

func (n needs) earlier() iter.Seq[string] { return strings.FieldsSeq(n.after) }

// want is a ticket in little room, since a backlog may hold very many.
type want struct {
	needs unique.Handle[needs]
	since int64
}

func wantOf(t events.Ticket, pin string, owner events.NodeID) want {
	return want{unique.Make(needs{t.Payer, t.Priority, t.Workdir, pin, t.LastNode, owner, strings.Join(t.After, " "), t.Queued, t.Begun, t.Stalled, t.Clones, t.Suspicion}), nanos(t.Since)}
}

func (w want) with(edit func(*needs)) *want {
	n := w.needs.Value()
	edit(&n)
	w.needs = unique.Make(n)
	return &w
}
