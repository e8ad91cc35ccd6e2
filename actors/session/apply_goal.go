package session

import (
	"errors"

	"harness-node/events"
	"harness-node/goal"
)

func (s *State) goalSet(seq uint64, set *events.GoalSet) {
	s.Goal, s.Progress = goal.New(set.Goal, seq), goal.Progress{}
	s.Goal.First, s.Changes = len(s.History.Messages) == 0 && len(s.Inbox) == 0, nil
	s.Tree.releaseHeld()
	s.continueGoal()
}

func (s *State) applyGoal(e events.Event) error {
	if s.Goal == nil {
		return errors.New("there is no goal")
	}
	s.Goal.Apply(e)
	switch body := e.Body.(type) {
	case *events.GoalUpdated:
		if s.pausing() {
			s.Goal.Resume()
		}
		if s.Goal.Open() { // else only its caps have changed
			s.continueGoal()
		}
	case *events.GoalResumed:
		s.continueGoal()
	case *events.GoalStarted:
		s.goalStarted(body)
	case *events.GoalChecked:
		s.noteChanges(body.Files, body.Checkpoint)
	case *events.GoalEval:
		s.evaluated(body)
	case *events.GoalEvalFailed:
		s.Retry.clearFailures()
		s.charge(1, body.Usage)
	case *events.GoalPaused, *events.GoalAchieved:
		if s.Turn == nil {
			s.Stop = nil
		}
		if !s.Goal.Open() { // an earlier version did not compare the files
			s.ComparedAt = s.Checkpoint
		}
		s.goalEnded()
	case *events.GoalCleared:
		s.goalCleared()
	}
	return nil
}

// continueGoal follows the operator's word that the goal is to go on, which outranks
// a pause that is under way. An open turn that was being stopped still ends.
func (s *State) continueGoal() {
	s.Progress.Forgive()
	s.Damage = nil
	s.Retry.Stall, s.Tree.GoalEnded, s.Tree.PausedWithParent = nil, false, false
	if s.Turn == nil {
		s.Stop = nil
	} else if s.Stop != nil {
		s.Stop.Reason = ""
	}
}

func (s *State) evaluated(eval *events.GoalEval) {
	s.Retry.clearFailures()
	if eval.Model != "" {
		s.charge(1, eval.Usage)
	}
	if eval.Verdict == events.VerdictBlocked {
		s.beginStop(Stop{Outcome: events.OutcomeError, Reason: events.PauseBlocked, Detail: s.Goal.Explain(eval.Reason)})
	}
}

// goalCleared stops the goal's own work. A plain prompt's turn goes on, and so do queued prompts.
func (s *State) goalCleared() {
	switch {
	case s.Turn != nil && s.Turn.ForGoal:
		s.Turn.ForGoal, s.Stop = false, &Stop{Outcome: events.OutcomeAborted}
	case s.Turn == nil && len(s.Tree.held()) > 0:
		s.Stop = &Stop{Outcome: events.OutcomeAborted}
	case s.Turn == nil:
		s.Stop = nil
	}
	s.Goal, s.Tree.PausedWithParent = nil, false
	s.goalEnded()
}

func (s *State) goalEnded() {
	s.Tree.GoalEnded = true
	if s.Turn != nil {
		return
	}
	s.Retry = RetryState{}
	if !s.Goal.Open() {
		s.Pins = nil
	}
}
