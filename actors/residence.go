package actors

import (
	"errors"
	"time"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

// This file keeps house for a session in memory: its index entry, its
// snapshots, its timer, and its leaving.

const (
	// A snapshot is taken after so many events, or on leaving memory after fewer.
	snapshotEvery   = 1000
	snapshotOnLeave = 200
	// Other nodes learn of a new status within statusLag, and of other changes within progressLag.
	statusLag   = time.Second
	progressLag = 20 * time.Second
)

// listing is what this actor knows of its entry in the index.
type listing struct {
	// revision is that of the entry which this actor wrote, or was woken for. It is zero if neither.
	revision journal.Revision
	// marked says that the entry names this node.
	marked bool
	// seq, status and writtenAt are those of the entry, and noted is the session's present status.
	seq           uint64
	status, noted events.Status
	writtenAt     time.Time
}

func (l *listing) adopt(revision journal.Revision) {
	if !l.marked {
		l.revision = max(l.revision, revision)
	}
}

// mark names this node in the index before its first append, so that whatever
// the append starts is found after a crash.
func (a *session) mark(first events.Event) error {
	if a.listing.marked {
		return nil
	}
	state := a.State
	if a.Seq == 0 {
		state = &State{}
		if err := state.Apply(first); err != nil {
			return err
		}
	}
	return a.list(state.View(a.world()))
}

func (a *session) list(view events.Session) error {
	revision, err := a.Store.PutEntry(a.life, journal.Entry{Session: view, Owner: a.Node}, 0)
	if err == nil {
		a.listing = listing{revision, true, view.Seq, view.Status(), view.Status(), now()}
	}
	return err
}

// noteStatus keeps this node's own lists true while the entry trails.
func (a *session) noteStatus() {
	if status := a.View(a.world()).Status(); status != a.listing.noted {
		a.listing.noted = status
		a.Store.NoteStatus(a.id, status)
	}
}

// stay keeps the index fresh, and sets the timer for that or for until.
func (a *session) stay(until time.Time) error {
	if l := a.listing; l.marked && l.seq != a.Seq {
		due := l.writtenAt.Add(progressLag)
		if l.noted != l.status && !a.Peers.Alone() {
			due = l.writtenAt.Add(statusLag)
		}
		if now().Before(due) {
			until = earliest(until, due)
		} else if err := a.list(a.View(a.world())); err != nil {
			return err
		}
	}
	switch {
	case until.IsZero():
	case a.timer == nil:
		a.timer = time.AfterFunc(time.Until(until), func() { a.post(alarm{}) })
	default:
		a.timer.Reset(time.Until(until))
	}
	return nil
}

func (a *session) snapshotIfDue(after uint64) {
	if a.Seq-a.snapshotSeq < after {
		return
	}
	a.snapshotSeq = a.Seq
	data, err := a.encode()
	if err == nil {
		err = a.Store.SaveSnapshot(a.life, a.id, journal.Snapshot{Position: a.position, State: data})
	}
	if err != nil { // replay takes longer, and that is all
		a.Logger.Warn("no snapshot was taken", "session", a.id, "error", err)
	}
}

// leave takes a session at rest out of memory. It needs a node again at wakeAt, if that is set.
func (a *session) leave(wakeAt time.Time) error {
	if a.owner() != "" {
		if err := a.record("", &events.SessionReleased{}); err != nil {
			return err
		}
	}
	if a.listing.marked {
		a.snapshotIfDue(snapshotOnLeave)
	}
	// If the entry has changed, another node has marked it, and will see to it.
	if revision := a.listing.revision; revision != 0 {
		entry := journal.Entry{Session: a.View(a.world()), WakeAt: wakeAt}
		if _, err := a.Store.PutEntry(a.life, entry, revision); err != nil && !errors.Is(err, journal.ErrFenced) {
			return err
		}
	}
	a.shut(refusal.New(refusal.Unavailable, "the node is draining"))
	a.retire(a.handle, false)
	return nil
}

// abandon drops a session that cannot go on here. Its mark stays, so the sweep
// will find it and start it again from its journal.
func (a *session) abandon(cause error) {
	var elsewhere *ElsewhereError
	swept, fault := a.handling == nil, false
	switch {
	case errors.As(cause, &elsewhere):
		if swept {
			a.redirect(elsewhere)
		}
	case refusal.Is(cause, refusal.NotFound) && a.State != nil && a.Seq == 0:
		if swept { // a creation or a deletion was cut short
			_ = a.Store.DeleteEntry(a.life, a.id) // else the next sweep tries again
		}
	case errors.Is(cause, journal.ErrFenced):
		a.handling = nil // nothing was stored, so its sender tries again
		a.Workspaces.StopJobs(a.id)
		a.Logger.Info("session has another writer", "session", a.id)
	case errors.Is(cause, errEvicted), a.root.Err() != nil:
		a.Workspaces.StopJobs(a.id)
		fault = true
	default:
		a.Logger.Error("session stopped", "session", a.id, "error", cause)
		fault = true
	}
	a.shut(cause)
	a.retire(a.handle, fault)
}

// redirect points the mark to the node that has to see to it.
func (a *session) redirect(to *ElsewhereError) {
	entry := journal.Entry{Session: a.View(a.world()), Owner: to.Owner, WakeAt: now()}
	if _, err := a.Store.PutEntry(a.life, entry, 0); err != nil {
		a.Logger.Warn("a mark was not corrected", "session", a.id, "error", err)
	}
}

// shut ends this incarnation, and fails the requests that it had taken in hand.
func (a *session) shut(cause error) {
	a.over = true
	a.end()
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.workspace != nil {
		a.workspace.Close()
	}
	if a.handling != nil {
		a.answer(Result{}, cause)
	}
	a.compacted(events.Compaction{}, cause)
}
