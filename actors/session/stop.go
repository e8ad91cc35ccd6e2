package session

import (
	"fmt"

	"harness-node/events"
)

// Stop is the one way in which work is cut short, whoever wants it: the operator, a
// limit, a loop, a provider or the evaluator. An event sets it, so it outlasts a crash,
// and while it is set Next does nothing but take the steps of nextForStop.
type Stop struct {
	// Outcome is how the open turn ends: aborted if the operator asked, and otherwise with an error.
	Outcome events.Outcome `json:"outcome"`
	// Reason, if set, pauses the active goal.
	Reason events.PauseReason `json:"reason,omitzero"`
	Detail string             `json:"detail,omitzero"`
	// Gentle loses nothing: a running tool finishes, jobs go on, and sub-goals pause.
	Gentle bool `json:"gentle,omitzero"`
	// ChildrenStopped says that the sub-goals have been told of this stop.
	ChildrenStopped bool `json:"children_stopped,omitzero"`
}

// fail is the event that stops the work in hand for a cause of its own. If that work is
// a plain prompt, a goal that waits its turn is not to blame and is not paused. A crash
// loop is the exception, because nothing shows which of the two causes it.
func (s *State) fail(reason events.PauseReason, format string, args ...any) Record {
	if s.Turn != nil && !s.Turn.ForGoal && reason != events.PauseCrashLoop {
		reason = ""
	}
	return Record{&events.StopDecided{Reason: reason, Detail: fmt.Sprintf(format, args...)}}
}

// nextForStop takes one step towards rest. Each step records an event that rules
// itself out, so a crash between any two changes nothing: the sub-goals are told,
// every open call gets a result, what the model was still to be told joins the history,
// the turn ends, and the goal pauses.
func (s *State) nextForStop(w World) Action {
	stop := s.Stop
	input, overtaken := s.overtakenInput()
	switch {
	case s.childrenToStop():
		return StopChildren{Children: s.Tree.running(), Gentle: stop.Gentle}
	case s.hasOpenCall():
		return s.closeCalls(w)
	case s.Turn != nil && len(s.Turn.Notes) > 0:
		return Record{s.pendingNotes(w)}
	case overtaken:
		return Record{s.delivery(w, input)}
	case s.Turn != nil && s.filesMoved() && w.WorkspaceOpen && !w.NoTasks: // a stop waits for nothing else
		return CompareFiles{Yardstick: s.yardstick()}
	case s.Turn != nil:
		end := &events.TurnEnd{Outcome: stop.Outcome, Error: stop.Detail}
		if s.pausing() {
			end.Halt = stop.Reason
		}
		return Record{end}
	}
	return Record{&events.GoalPaused{Reason: stop.Reason, Detail: stop.Detail, Gentle: stop.Gentle}}
}

// overtakenInput is a queued prompt that was meant for the work that is being stopped.
// It joins the history unanswered. Left in the inbox, it would take that work up again,
// outside the goal's limits. When a plain turn merely fails, the next prompt gets its own try.
func (s *State) overtakenInput() (Input, bool) {
	switch {
	case len(s.Inbox) == 0 || s.Stop.plainFailure():
		return Input{}, false
	case s.pausing() || s.Turn == nil && s.Stop.Reason != "":
		return s.Inbox[0], true
	case s.Turn == nil:
		return Input{}, false
	}
	return s.nextSteer()
}

func (stop *Stop) plainFailure() bool {
	return stop.Outcome == events.OutcomeError && stop.Reason == ""
}

// pausing reports whether the goal is on its way to a pause.
func (s *State) pausing() bool { return s.Stop != nil && s.Stop.Reason != "" && s.Goal.Active() }

// childrenToStop reports whether sub-goals have yet to learn of the stop. Those that
// a paused goal holds have nothing to do with a plain turn that fails meanwhile.
func (s *State) childrenToStop() bool {
	return !s.Stop.ChildrenStopped && (len(s.Tree.awaited()) > 0 || len(s.Tree.held()) > 0 && !s.Stop.plainFailure())
}

func (s *State) stopRequested(request *events.StopRequested) {
	s.Tree.PausedWithParent = request.WithParent
	if !request.Gentle {
		s.Goal.Abort()
	}
	s.beginStop(Stop{Outcome: events.OutcomeAborted, Reason: events.PauseAborted, Gentle: request.Gentle})
}

// beginStop replaces any stop that is under way, as when an abort follows a pause.
// A compaction that the operator asked for has no steps to take, and ends here.
func (s *State) beginStop(stop Stop) { s.Stop, s.CompactRequest = &stop, nil }

// endFinishedStop clears a stop that has no step left, so that it cannot catch later work.
func (s *State) endFinishedStop() {
	if s.Stop == nil || s.Turn != nil || s.pausing() || s.childrenToStop() {
		return
	}
	if _, overtaken := s.overtakenInput(); !overtaken {
		s.Stop = nil
	}
}

// StopsJobs reports whether an event ends the session's background jobs.
func StopsJobs(body events.Body) bool {
	switch body := body.(type) {
	case *events.StopRequested:
		return !body.Gentle
	case *events.GoalPaused:
		return !body.Gentle
	case *events.GoalAchieved, *events.GoalCleared:
		return true
	}
	return false
}
