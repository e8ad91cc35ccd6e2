package session

import (
	"cmp"
	"time"

	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/refusal"
)

// Command is something that a session is asked to do. Commands are plain data,
// so one node can pass them to another.
type Command interface {
	decide(s *State, w World) (events.Body, error)
}

// commands lists every Command, so that another node can decode it.
var commands = []Command{
	Create{}, Status{}, Prompt{}, Compact{}, Revert{}, PursueGoal{}, ResumeGoal{}, PauseGoal{}, ClearGoal{},
	Abort{}, Signal{}, Decide{}, Report{}, PauseWithParent{}, ResumeWithParent{}, StopForDisk{}, SetModel{}, ResumeFork{},
}

// Create opens the session's journal. If the session exists, nothing changes.
type Create struct {
	Setup events.SessionCreated `json:"setup"`
}

func (c Create) decide(s *State, w World) (events.Body, error) { return s.create(w, c.Setup) }

// Status reads the session and changes nothing.
type Status struct{}

func (Status) decide(*State, World) (events.Body, error) { return nil, nil }

// Prompt queues input for the model.
type Prompt struct {
	events.InputQueued
}

func (c Prompt) decide(s *State, w World) (events.Body, error) { return s.prompt(w, c.InputQueued) }

// Compact folds the history of an idle session, and is answered when that is done.
// A zero KeepTurns means the configured number.
type Compact struct {
	events.CompactionRequested
}

func (c Compact) decide(s *State, w World) (events.Body, error) {
	return s.compact(w, c.CompactionRequested)
}

// PursueGoal sets a goal or, over an unfinished one, updates the fields that are
// not zero and resumes it.
type PursueGoal struct {
	events.Goal
}

func (c PursueGoal) decide(s *State, w World) (events.Body, error) { return s.pursue(w, c.Goal) }

// ResumeGoal continues a paused goal. Limits that are not zero replace the old ones.
type ResumeGoal struct {
	events.Limits
	// RaiseOnly is for a sender who may not know the goal as it is now. A limit
	// is left out unless it is higher, and a goal that has ended is left alone.
	RaiseOnly bool `json:"raise_only,omitzero"`
}

func (c ResumeGoal) decide(s *State, w World) (events.Body, error) {
	switch {
	case !c.RaiseOnly:
		return s.resume(w, c.Limits)
	case s.Goal.Open():
		return s.resume(w, goal.Above(c.Limits, s.Goal.Terms.Limits))
	}
	return nil, nil
}

// ResumeFork lets a fork's goal go on. If a limit forbids that, the goal's pause names the limit.
type ResumeFork struct{}

func (ResumeFork) decide(s *State, w World) (events.Body, error) {
	body, err := s.resume(w, events.Limits{})
	switch {
	case err == nil || !s.Goal.Open():
		return body, err
	case s.Goal.Active(): // the fork is still closing what the original had under way
		return &events.StopDecided{Reason: events.PauseBudget, Detail: err.Error()}, nil
	}
	return &events.GoalPaused{Reason: events.PauseBudget, Detail: err.Error()}, nil
}

// PauseGoal pauses the goal once the running tool, if any, has finished. Its
// sub-goals pause with it, and its background jobs go on.
type PauseGoal struct{}

func (PauseGoal) decide(s *State, _ World) (events.Body, error) {
	if !s.Goal.Open() {
		return nil, errNoGoal
	}
	return when(s.Goal.Active() && !s.pausing(), &events.StopRequested{Gentle: true})
}

// ClearGoal removes the goal and stops the work on it.
type ClearGoal struct{}

func (ClearGoal) decide(s *State, _ World) (events.Body, error) {
	return when(s.Goal != nil, &events.GoalCleared{})
}

// Abort stops the model call or tool at once, ends the turn and pauses the goal.
// It also stops the jobs and sub-goals that a gentle pause has kept.
type Abort struct{}

func (Abort) decide(s *State, _ World) (events.Body, error) {
	return when(s.Busy() || len(s.Inbox) > 0 || s.Goal.PausedGently(), &events.StopRequested{})
}

// Signal ends a wait for that name, now or when it starts.
type Signal struct {
	events.SignalReceived
}

func (c Signal) decide(*State, World) (events.Body, error) { return &c.SignalReceived, nil }

// Decide approves or denies the call that waits for approval.
type Decide struct {
	events.ApprovalDecided
}

func (c Decide) decide(s *State, _ World) (events.Body, error) {
	if s.Turn == nil || s.Turn.Approval == nil || s.Turn.Approval.ID != c.ApprovalID {
		return nil, refusal.New(refusal.Conflict, "approval %s is not pending: it was decided, has expired, or was never asked for", c.ApprovalID)
	}
	return &c.ApprovalDecided, nil
}

// Report tells a parent how its child ended, and all that it has spent. Of a later report,
// only the spend that is new counts.
type Report struct {
	events.ChildReported
}

func (c Report) decide(s *State, _ World) (events.Body, error) {
	if child := s.Tree.child(c.Child); child != nil && child.Report == nil {
		return &c.ChildReported, nil
	}
	billed, reported := s.Tree.Billed[c.Child]
	return when(reported && c.Steps > billed.Steps, &events.ChildSpent{Child: c.Child, Steps: c.Steps - billed.Steps, Usage: c.Usage.Since(billed.Usage)})
}

// PauseWithParent is PauseGoal from a parent that is pausing. The child does not
// report this pause, since it is not the end of its work.
type PauseWithParent struct{}

func (PauseWithParent) decide(s *State, _ World) (events.Body, error) {
	return when(s.Goal.Active() && !s.pausing(), &events.StopRequested{Gentle: true, WithParent: true})
}

// ResumeWithParent undoes PauseWithParent, under the parent's present deadline. It is
// never refused: a child that is out of budget pauses again, and this time reports it.
type ResumeWithParent struct {
	Deadline time.Time `json:"deadline,omitzero"`
}

func (c ResumeWithParent) decide(s *State, _ World) (events.Body, error) {
	if !s.Tree.PausedWithParent {
		return nil, nil
	}
	limits := s.Goal.Terms.Limits
	limits.Deadline = cmp.Or(c.Deadline, limits.Deadline)
	return &events.GoalResumed{Limits: limits}, nil
}

// Result answers a command.
type Result struct {
	// Seq is the event that the command caused, or zero if it changed nothing.
	// A repeated idempotency key gives the first Seq again, with Repeated set.
	Seq      uint64 `json:"seq"`
	Repeated bool   `json:"repeated,omitzero"`
	// Session is the session after the command, or nil if that failed. It is large,
	// and as a value would double the stack of each request several times on its way out.
	Session *events.Session `json:"session,omitzero"`
	// Compaction answers Compact.
	Compaction events.Compaction `json:"compaction,omitzero"`
	// Reverted answers Revert.
	Reverted events.Reverted `json:"reverted,omitzero"`
}
