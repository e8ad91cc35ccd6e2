package actors

import (
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
)

const (
	// Other nodes learn of a new status within statusLag, and of other changes within progressLag.
	statusLag   = time.Second
	progressLag = 20 * time.Second
)

// indexEntry is what this actor knows of its entry in the index.
type indexEntry struct {
	// revision is that of the entry which this actor wrote, or was woken for. It is zero if neither.
	revision journal.Revision
	// marked says that the entry names this node.
	marked bool
	// seq, cause and writtenAt are those of the entry. The cause changes whenever the status does.
	seq       uint64
	cause     events.Cause
	writtenAt time.Time
	// noted is how the session stands now.
	noted journal.Summary
	// holdsWorkdir says that the entry shows its goal at work in its workdir.
	holdsWorkdir bool
}

func (l *indexEntry) adopt(revision journal.Revision) {
	if !l.marked {
		l.revision = max(l.revision, revision)
	}
}

// markOwned names this node in the index before its first append, so that whatever
// the append starts is found after a crash.
func (a *sessionActor) markOwned(first events.Event) error {
	if a.entry.marked {
		return nil
	}
	state := a.State
	if a.Seq == 0 {
		state = &session.State{}
		if err := state.Apply(first); err != nil {
			return err
		}
	}
	return a.putEntry(state)
}

func (a *sessionActor) entryOf(state *session.State) journal.Entry {
	return journal.Entry{Session: state.View(a.world()), Ticket: state.Ticket(a.place == session.PlaceGranted)}
}

func (a *sessionActor) putEntry(state *session.State) error {
	entry := a.entryOf(state)
	entry.Owner = a.Node
	revision, err := a.Store.PutEntry(a.life, entry, 0)
	if view := &entry.Session; err == nil {
		holds := entry.Ticket.Begun && entry.Ticket.Workdir != ""
		summary := journal.SummaryOf(view)
		a.entry = indexEntry{revision, true, view.Seq, summary.Cause, now(), summary, holds}
	}
	return err
}

// noteStatus keeps this node's own lists true while the entry trails.
func (a *sessionActor) noteStatus() {
	view := a.Standing()
	if summary := journal.SummaryOf(&view); summary != a.entry.noted {
		a.entry.noted = summary
		a.Store.SetCachedSummary(a.id, summary)
	}
}

// stay keeps the index fresh, and sets the timer for that or for until.
func (a *sessionActor) stay(until time.Time) error {
	if l := a.entry; l.marked && l.seq != a.Seq {
		due := l.writtenAt.Add(progressLag)
		if l.noted.Cause != l.cause && !a.Peers.Alone() {
			due = l.writtenAt.Add(statusLag)
		}
		if now().Before(due) {
			until = earliest(until, due)
		} else if err := a.putEntry(a.State); err != nil {
			return err
		}
	}
	switch {
	case until.IsZero():
	case a.timer == nil:
		a.timer = time.AfterFunc(time.Until(until), func() { a.system.Root.Send(a.pid, alarm{}) })
	default:
		a.timer.Reset(time.Until(until))
	}
	return nil
}
