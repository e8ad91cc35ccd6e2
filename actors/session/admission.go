package session

import (
	"time"

	"harness-node/events"
)

// Admission is where the session's present work stands with the backlog. It is zero while there is none.
type Admission struct {
	// Since is when the work arrived.
	Since time.Time `json:"since,omitzero"`
	// Queued says that it waits for a place, and Begun that the goal has had one since it was set or resumed.
	Queued bool `json:"queued,omitzero"`
	Begun  bool `json:"begun,omitzero"`
	// Stall is the last failure to make the workspace, or to push.
	Stall *events.SessionStalled `json:"stall,omitzero"`
}

// Place is the backlog's answer to a session that wants to work.
type Place int

// The answers.
const (
	PlaceUnasked Place = iota
	PlaceGranted
	PlaceDenied
)

// AskForPlace is the Action that asks the backlog. Next is then to be told the answer.
type AskForPlace struct{}

func (AskForPlace) action() {}

// nextForPlace is what a session does that has work and no place for it.
func (s *State) nextForPlace(w World) Action {
	switch wait := s.rest(w, time.Time{}); {
	case isRecord(wait): // the deadline has passed
		return wait
	case w.Place == PlaceUnasked:
		return AskForPlace{}
	case !s.Admission.Queued:
		return Record{&events.SessionQueued{}}
	default:
		return wait
	}
}

func isRecord(a Action) bool {
	_, is := a.(Record)
	return is
}

// needsPlace reports whether work has to wait for the backlog. Ending work never does: neither the
// steps of a stop, nor a report to a parent, nor a revert. A queued session needs a place even to go back to
// waiting, since nothing else ends its being queued.
func (s *State) needsPlace(work Action) bool {
	switch work.(type) {
	case Record, StopChildren, NotifyParent, RevertFiles:
		return false
	case Rest:
		return s.Admission.Queued
	}
	return true
}

// trackAdmission follows every event. wasActive says whether the goal was active before it.
func (s *State) trackAdmission(e events.Event, wasActive bool) {
	a := &s.Admission
	if !s.Busy() {
		*a = Admission{}
		return
	}
	if a.Since.IsZero() {
		a.Since = e.Time
	}
	a.Begun = a.Begun && wasActive == s.Goal.Active()
	switch body := e.Body.(type) {
	case *events.SessionCreated, *events.SessionQueued:
		a.Queued = true
	case *events.SessionClaimed:
		a.Queued, a.Begun = false, a.Begun || s.Stop == nil
	case *events.SessionStalled:
		a.Stall, a.Begun = body, body.Push
	case *events.SessionPrepared, *events.ChangesPushed:
		a.Stall = nil
	case *events.GoalChecked:
		a.Stall, a.Begun = nil, true
	case *events.MessageAdded:
		a.Stall = nil
		a.Begun = a.Begun || body.Message.Role == events.RoleAssistant && s.forGoal()
	}
}

// Ticket describes the session's work to the backlog. placed says that it has a place now.
func (s *State) Ticket(placed bool) events.Ticket {
	if !s.Busy() {
		return events.Ticket{Payer: s.Setup.Payer, LastNode: s.LastNode}
	}
	a := s.Admission
	t := events.Ticket{
		Payer: s.Setup.Payer, Priority: s.Setup.Priority, Since: a.Since, LastNode: s.LastNode,
		Queued: a.Queued && !placed, Stalled: s.Retry.Stall != nil, Suspicion: s.Crashes.Suspicion(),
		// A sub-goal is part of work that has begun.
		Begun: a.Begun || placed || s.Setup.Lineage.Parent != "",
	}
	if s.Goal.Active() {
		t.Workdir = s.Setup.Workdir
	}
	if s.Setup.Submission != nil {
		t.After, t.Clones = s.Setup.After, s.Setup.Repo != ""
	}
	return t
}
