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
	// seq, status and writtenAt are those of the entry, and noted is the session's present status.
	seq           uint64
	status, noted events.Status
	writtenAt     time.Time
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
	return a.putEntry(state.View(a.world()))
}

func (a *sessionActor) putEntry(view events.Session) error {
	revision, err := a.Store.PutEntry(a.life, journal.Entry{Session: view, Owner: a.Node}, 0)
	if err == nil {
		a.entry = indexEntry{revision, true, view.Seq, view.Status(), view.Status(), now()}
	}
	return err
}

// noteStatus keeps this node's own lists true while the entry trails.
func (a *sessionActor) noteStatus() {
	if status := a.View(a.world()).Status(); status != a.entry.noted {
		a.entry.noted = status
		a.Store.SetCachedStatus(a.id, status)
	}
}

// stay keeps the index fresh, and sets the timer for that or for until.
func (a *sessionActor) stay(until time.Time) error {
	if l := a.entry; l.marked && l.seq != a.Seq {
		due := l.writtenAt.Add(progressLag)
		if l.noted != l.status && !a.Peers.Alone() {
			due = l.writtenAt.Add(statusLag)
		}
		if now().Before(due) {
			until = earliest(until, due)
		} else if err := a.putEntry(a.View(a.world())); err != nil {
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
