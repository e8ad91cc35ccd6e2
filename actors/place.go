package actors

import (
	"harness-node/actors/session"
	"harness-node/events"
)

// askForPlace puts the session's work to the backlog. Other nodes, and this one after a crash,
// have to know that a goal has its workdir before that goal can change a file.
func (a *sessionActor) askForPlace() error {
	ticket := a.Ticket(false)
	if !a.admission.ask(a.id, ticket, a.Setup.Pin) {
		a.place = session.PlaceDenied
		return nil
	}
	a.place, a.placedFor = session.PlaceGranted, ticket.Workdir
	if ticket.Workdir != "" && !a.entry.holdsWorkdir {
		return a.putEntry(a.State)
	}
	return nil
}

func (a *sessionActor) releasePlace() {
	a.place = session.PlaceUnasked
	a.admission.release(a.id)
}

// trackPlace follows each event that bears on the session's place.
func (a *sessionActor) trackPlace(body events.Body) {
	if _, prepared := body.(*events.SessionPrepared); prepared && a.Setup.Repo != "" {
		a.admission.cloned(a.id)
		if a.Setup.Push == "" {
			go a.Preparer.Prepared(a.root, a.id)
		}
	}
	if a.place != session.PlaceGranted {
		return
	}
	switch body.(type) {
	case *events.SessionQueued, *events.SessionStalled:
		a.releasePlace()
	case *events.GoalSet, *events.GoalUpdated, *events.GoalResumed:
		if a.Ticket(true).Workdir != a.placedFor { // the place was for a plain prompt
			a.place = session.PlaceUnasked
		}
	}
}

// restWithoutPlace gives up the place of a session that has no task under way. One that will soon
// try a model call again keeps it while it stays in memory, or new work would begin at each failure.
func (a *sessionActor) restWithoutPlace() {
	if !a.Admission.Queued && (a.Retry.Stall == nil || a.place != session.PlaceGranted) {
		a.releasePlace()
	}
}

// announceWork asks for a place as soon as an idle session has been given work,
// so that the sender is told truly whether that work runs or is queued.
func (a *sessionActor) announceWork() error {
	if a.place == session.PlaceGranted || a.leaving() {
		return nil
	}
	if err := a.askForPlace(); err != nil || a.place == session.PlaceGranted {
		return err
	}
	return a.record(&events.SessionQueued{})
}

// takeOver claims a session whose last owner stopped uncleanly. A model call that
// was in flight then is charged by estimate, since nobody will learn what it used.
func (a *sessionActor) takeOver() error {
	lost, model := a.LostCall(a.world())
	if model != "" && lost.Usage.CostUnknown {
		a.Models.Discover(a.life, model)
		lost, _ = a.LostCall(a.world())
	}
	if err := a.record(&events.SessionRecovered{}); err != nil || lost.Calls == 0 {
		return err
	}
	return a.record(&lost)
}

// recordOpening begins the journal of a submitted session. Most are opened because they have
// been given a place, and their first entry then says so.
func (a *sessionActor) recordOpening(opening events.Body) error {
	if a.Runs(a.id) {
		if err := a.askForPlace(); err != nil {
			return err
		}
	}
	return a.record(opening)
}
