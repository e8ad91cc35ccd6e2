package actors

import (
	"context"
	"errors"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

// packBehind is how many sessions have to be queued before further ones are packed.
const packBehind = 1000

// CheckSubmission refuses a session that Submit could store but no node could run.
// capped says that it will work under a shared cap on dollars.
func (s *Supervisor) CheckSubmission(ctx context.Context, setup events.SessionCreated, capped bool) error {
	if s.Suspended() && s.Peers.Alone() {
		return ErrSuspended
	}
	w, create := s.world(), session.Create{Setup: setup}
	w.SharedCap = capped || s.sharesCap(setup.Payer)
	for _, model := range session.ModelsToDiscover(w, create, nil) {
		s.Models.Discover(ctx, model)
	}
	_, err := new(session.State).Decide(w, create)
	return err
}

// Submit stores a session that has passed CheckSubmission, and puts it in the backlog as of
// arrived. It reports false, and changes nothing, if the ID is taken. No actor is involved, so
// a session costs two writes at most until it starts.
func (s *Supervisor) Submit(ctx context.Context, sessionID string, setup events.SessionCreated, arrived time.Time) (created bool, err error) {
	setup.Format = events.FormatVersion
	e := events.Event{SessionID: sessionID, Seq: 1, Time: arrived.UTC(), Node: s.Node, By: Sender(ctx), Body: &setup}
	state := new(session.State)
	if err := state.Apply(e); err != nil {
		return false, err
	}
	err = s.storeNew(context.WithoutCancel(ctx), e, EntryAtRest(state, s.world()))
	s.admission.nudge()
	if errors.Is(err, journal.ErrFenced) {
		return false, nil
	}
	return err == nil, err
}

// storeNew packs a session that has long to wait. Otherwise the event comes first, since its fence
// decides whose the ID is. If the entry does not follow, nothing has been acknowledged, and the
// next rebuilding of the index supplies it. One that is under way may even supply it first.
func (s *Supervisor) storeNew(ctx context.Context, first events.Event, entry journal.Entry) error {
	if s.Queued() >= packBehind {
		if err := s.Store.Pack(ctx, first, entry); !errors.Is(err, journal.ErrTooLargeToPack) {
			return err
		}
	}
	if _, err := s.Store.Append(ctx, first, 0); err != nil {
		return err
	}
	err := s.Store.AddEntry(ctx, entry)
	if errors.Is(err, journal.ErrFenced) {
		return refusal.New(refusal.Unavailable, "a session with this id is being deleted: try again")
	}
	return err
}

// EntryAtRest is the entry of a session that no actor has looked at.
func EntryAtRest(state *session.State, w session.World) journal.Entry {
	entry := journal.Entry{Session: state.View(w), Ticket: state.Ticket(false)}
	if state.Opening() != nil {
		entry.WakeAt = state.Goal.Terms.Deadline
	} else if state.Unfinished() {
		entry.WakeAt = w.Now
	}
	return entry
}
