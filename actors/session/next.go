package session

import (
	"fmt"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/excerpt"
)

const (
	// maxCutOffs is how often a worker is asked to go on after hitting the output limit.
	maxCutOffs = 3
)

const goOn = excerpt.Marker + " Your reply was cut off at the output limit. Go on from there, more briefly."

// Next says what the session does now. It is the whole control flow: the actor only
// carries it out, and a session that has just been replayed goes on by this same function.
//
// Next puts before the work whatever that needs on this node. The models' limits have
// to be known before anything is decided by them. The backlog has to give the session a
// place. The journal has to name the owner before a task starts, so that a crash during the task is seen as one.
func Next(s *State, w World) Action {
	if model := s.undiscovered(w); model != "" {
		return Discover{Model: model}
	}
	work := s.nextWork(w)
	switch task, isTask := work.(Task); {
	case !isTask && !s.needsPlace(work):
		return work
	case w.NoTasks:
		return Rest{Until: w.Now}
	case s.needsPlace(work) && w.Place != PlaceGranted:
		return s.nextForPlace(w)
	case s.Released || s.Admission.Queued:
		return Record{&events.SessionClaimed{}}
	case task.needsFiles() && !w.WorkspaceOpen:
		return OpenWorkspace{Place: s.Setup.Place, Checkpoint: s.Checkpoint}
	}
	return work
}

// nextWork takes the session's duties in order of urgency. What has begun comes
// before what is new, and the operator's prompts come before the goal.
func (s *State) nextWork(w World) Action {
	switch stall := s.Retry.Stall; {
	case s.Stop != nil:
		return s.nextForStop(w)
	case s.Workdir.Reverting:
		return s.revertFiles()
	case s.Crashes.looping() && s.Busy():
		return s.fail(events.PauseCrashLoop, "the session stopped uncleanly %d times without progress", max(s.Crashes.All, s.Crashes.AtWork))
	case s.Setup.Submission != nil && s.Busy():
		return s.nextForPrepare(w)
	case s.hasOpenCall():
		return s.nextForCall(w)
	case stall != nil && w.Now.Before(stall.RetryAt):
		return s.rest(w, stall.RetryAt)
	case s.Turn != nil:
		return s.nextForTurn(w)
	case s.reportDue():
		return s.notifyParent()
	case s.CompactRequest != nil:
		return s.requestedCompaction(w)
	case s.waitsForHeld():
		return s.nextForHeld(w)
	case s.hasInput():
		return s.addWhenRoom(w, s.delivery(w, s.Inbox[0]))
	case s.Goal.Active():
		return s.nextForGoal(w)
	}
	return Rest{}
}

// nextForTurn goes on with a turn that has no open call.
func (s *State) nextForTurn(w World) Action {
	if len(s.Turn.Notes) > 0 && s.History.Last().Role == events.RoleTool {
		return s.addWhenRoom(w, s.pendingNotes(w))
	}
	if input, ok := s.nextSteer(); ok {
		return s.addWhenRoom(w, s.delivery(w, input))
	}
	switch last := s.History.Last(); {
	case s.Turn.ForGoal && s.Goal.Instructing():
		return s.instruct(w)
	case last.Stop == events.StopDone && s.wroteCallAsText() && s.exhausted(w) == "":
		return s.addWhenRoom(w, s.userMessage(w, events.OriginRuntime, askForRealCall))
	case last.Stop == events.StopDone && !s.Turn.ForGoal && s.filesMoved():
		return CompareFiles{Yardstick: s.yardstick()}
	case last.Stop == events.StopDone:
		return Record{&events.TurnEnd{Outcome: events.OutcomeCompleted}}
	case last.Stop == events.StopRefused:
		return s.fail(events.PauseBlocked, "the model refused: %s", excerpt.Head(last.Text(), 300))
	case last.Stop == events.StopCutOff && s.Turn.CutOffs > maxCutOffs:
		return Record{&events.TurnEnd{Outcome: events.OutcomeError, Error: "the model's replies keep hitting the output limit"}}
	case last.Stop == events.StopCutOff:
		return s.addWhenRoom(w, s.userMessage(w, events.OriginRuntime, goOn))
	case s.Workdir.Note != "":
		return s.addWhenRoom(w, s.userMessage(w, events.OriginRuntime, s.Workdir.Note))
	case s.Progress.Stuck():
		return s.fail(events.PauseNoProgress, "the same calls keep giving the same results")
	case s.Progress.NeedsNudge():
		return Record{s.userMessage(w, events.OriginRuntime, goal.Nudge)}
	case s.MovedFrom != "":
		return s.addWhenRoom(w, s.movedNote(w))
	}
	if limit := s.exhausted(w); limit != "" {
		return s.fail(events.PauseBudget, "%s", limit)
	}
	if fold := s.makeRoom(w, compaction.Size{}); fold != nil {
		return fold
	}
	return s.callWorker(w)
}

// nextForGoal goes on with an active goal between two turns.
func (s *State) nextForGoal(w World) Action {
	// A job, or a command that was cut short, changes files with no checkpoint. Those of a
	// repository are pushed or handed on, so they are saved as they are when they are judged.
	handedOn := s.Setup.Repo != ""
	switch task, body := s.Goal.Next(w.Now, handedOn || s.filesMoved()); task {
	case goal.Instruct:
		return s.instruct(w)
	case goal.Check:
		return RunCheck{Yardstick: s.yardstick(), Revision: s.Goal.Revision, Print: s.Goal.Print}
	case goal.Compare:
		return CompareFiles{Yardstick: s.yardstick(), ForVerdict: s.Goal.Revision, Save: handedOn}
	case goal.Evaluate:
		if limit := s.exhausted(w); limit != "" {
			return s.fail(events.PauseBudget, "%s", limit)
		}
		return s.evaluation(w)
	default:
		if achieved, is := body.(*events.GoalAchieved); is {
			return s.achieve(w, achieved)
		}
		return Record{body}
	}
}

// undiscovered is a model that the work ahead may call and that nothing is known of yet, or "".
func (s *State) undiscovered(w World) string {
	if s.Stop != nil || w.NoTasks || !s.Busy() {
		return ""
	}
	for _, model := range s.models(w) {
		if !w.Discovered[model] {
			return model
		}
	}
	return ""
}

// exhausted names the limit that forbids another model call, or returns "".
func (s *State) exhausted(w World) string {
	switch {
	case s.countsDollars(w) && w.unpriced(s.models(w)) != "":
		return noPrice(w.unpriced(s.models(w)))
	case s.forGoal():
		return s.Goal.Exhausted(w.Now)
	case s.Turn != nil && s.Turn.Steps >= goal.DefaultMaxSteps:
		return fmt.Sprintf("the turn has made %d model calls", s.Turn.Steps)
	}
	return s.overCap()
}

func noPrice(model string) string {
	return fmt.Sprintf("max_cost_usd: %s has no known price; set one under models in the configuration", model)
}

// rest waits, but never past the goal's deadline.
func (s *State) rest(w World, until time.Time) Action {
	if !s.forGoal() || s.Goal.Terms.Deadline.IsZero() {
		return Rest{until}
	}
	deadline := s.Goal.Terms.Deadline
	if !w.Now.Before(deadline) {
		return s.fail(events.PauseBudget, "%s", s.Goal.Exhausted(w.Now))
	}
	if until.IsZero() || deadline.Before(until) {
		return Rest{deadline}
	}
	return Rest{until}
}
