package actors

import (
	"errors"
	"time"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

// leave takes a session at rest out of memory. It needs a node again at wakeAt, if that is set.
func (a *sessionActor) leave(wakeAt time.Time) error {
	if a.Owner() != "" {
		if err := a.record(&events.SessionReleased{}); err != nil {
			return err
		}
	}
	if a.entry.marked {
		a.snapshotIfDue(snapshotOnLeave)
	}
	// If the entry has changed, another node has marked it, and will see to it.
	if revision := a.entry.revision; revision != 0 {
		entry := a.entryOf(a.State)
		entry.WakeAt, entry.Ticket.Queued = wakeAt, a.Admission.Queued
		if _, err := a.Store.PutEntry(a.life, entry, revision); err != nil && !errors.Is(err, journal.ErrFenced) {
			return err
		}
	}
	a.shutDown(refusal.New(refusal.Unavailable, "the node is draining"))
	a.retire(a.handle, false)
	return nil
}

// abandon drops a session that cannot go on here. Its mark stays, so the sweep
// will find it and start it again from its journal.
func (a *sessionActor) abandon(cause error) {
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
	a.shutDown(cause)
	a.retire(a.handle, fault)
}

// redirect points the mark to the node that has to see to it.
func (a *sessionActor) redirect(to *ElsewhereError) {
	entry := a.entryOf(a.State)
	entry.Owner, entry.WakeAt = to.Owner, now()
	if _, err := a.Store.PutEntry(a.life, entry, 0); err != nil {
		a.Logger.Warn("a mark was not corrected", "session", a.id, "error", err)
	}
}

// shutDown ends this incarnation, and fails the requests that it had taken in hand.
func (a *sessionActor) shutDown(cause error) {
	a.ended = true
	a.end()
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.workspace != nil {
		a.workspace.Close()
	}
	if a.handling != nil {
		a.answer(response{err: cause})
	}
	a.releaseCompacting(response{err: cause})
	a.releaseReverting(response{err: cause})
}
