package session

import (
	"time"

	"harness-node/events"
	"harness-node/goal"
)

// maxPrepareAttempts pauses a goal whose repository has been out of reach for about an hour.
const maxPrepareAttempts = 20

// submittedAt is the event that sets a submitted goal: see Opening.
const submittedAt = 2

// submitted applies the part of a creation that a submission adds. The session starts in the backlog, with no owner.
func (s *State) submitted(submission *events.Submission) {
	s.Goal, s.Released, s.Submitted = goal.New(submission.Goal, submittedAt), true, true
}

// Opening is the event that has to come before any other in a session that has just been
// submitted, or nil. It is left to the first actor, so that a submission is a single append.
func (s *State) Opening() events.Body {
	if s.Seq != 1 || s.Setup.Submission == nil {
		return nil
	}
	return &events.GoalSet{Goal: s.Setup.Submission.Goal}
}

// Prepare makes a submitted session's workspace, and reads its system prompt and tools
// from there. Its outcome is Prepared.
type Prepare struct {
	untilStopped
	Setup events.SessionCreated
}

func (s *State) nextForPrepare(w World) Action {
	if stall := s.Admission.Stall; stall != nil && w.Now.Before(stall.RetryAt) {
		return s.rest(w, stall.RetryAt)
	}
	if overdue := s.rest(w, time.Time{}); isRecord(overdue) {
		return overdue
	}
	return Prepare{Setup: s.Setup}
}

// Prepared is the outcome of Prepare. Lasting says that another try would meet the same Err.
type Prepared struct {
	events.SessionPrepared
	Err     error
	Lasting bool
}

func (o Prepared) settle(s *State, w World) []events.Body {
	if o.Err == nil {
		if pending := s.Setup.Submission; pending != nil && !pending.DefaultModel { // it may have been changed meanwhile
			o.Model = s.Setup.Model
		}
		ready := &State{Setup: s.Setup}
		ready.prepared(&o.SessionPrepared)
		if o.Err = ready.budget(w, o.Model).Validate(); o.Err == nil {
			return []events.Body{&o.SessionPrepared}
		}
		o.Lasting = true
	}
	return []events.Body{s.stallOrPause(w, events.SessionStalled{Error: ErrorText(o.Err)}, o.Lasting)}
}

// stallOrPause follows a failure to reach the repository.
func (s *State) stallOrPause(w World, stall events.SessionStalled, lasting bool) events.Body {
	if stall.Attempt = 1; s.Admission.Stall != nil {
		stall.Attempt += s.Admission.Stall.Attempt
	}
	if lasting || stall.Attempt >= maxPrepareAttempts {
		return s.fail(events.PauseBlocked, "%s", stall.Error).Body
	}
	backoff := 2 * firstBackoff << (stall.Attempt - 1)
	stall.RetryAt = w.Now.Add(min(maxBackoff, backoff+s.jitter(backoff/4)))
	return &stall
}

func (s *State) prepared(p *events.SessionPrepared) {
	setup := &s.Setup
	setup.Model, setup.Base, setup.System, setup.Tools, setup.Project = p.Model, p.Base, p.System, p.Tools, p.Project
	setup.Submission, s.Checkpoint, s.Briefing, s.Checkout = nil, p.Base, p.Briefing, p.Checkout
}
