package session

import (
	"cmp"

	"harness-node/events"
	"harness-node/goal"
)

// View describes the session to its operator.
func (s *State) View(w World) events.Session {
	view := s.Standing()
	view.Context = events.Context{Tokens: s.History.Tokens(s.prefix()), Window: cmp.Or(s.budget(w, s.worker()).Window, s.LastWindow)}
	return view
}

// Standing is the View without the size of the context, which alone depends on the world.
func (s *State) Standing() events.Session {
	view := events.Session{
		ID:              s.ID,
		CreatedAt:       s.CreatedAt,
		UpdatedAt:       s.UpdatedAt,
		Model:           s.Setup.Model,
		State:           events.StateIdle,
		Node:            s.Owner().Name(),
		Workdir:         s.Setup.Workdir,
		Repo:            s.Setup.Repo,
		Ref:             s.Setup.Ref,
		Push:            s.Setup.Push,
		Pin:             s.Setup.Pin,
		Labels:          s.Setup.Labels,
		Parent:          s.Setup.Lineage.Parent,
		ForkedFrom:      s.ForkedFrom,
		Payer:           s.Setup.Payer,
		GoalID:          s.Setup.GoalID,
		Priority:        s.Setup.Priority,
		After:           s.Setup.After,
		OwnUsage:        s.OwnUsage,
		Held:            s.HeldBy(),
		Messages:        len(s.History.Messages),
		Seq:             s.Seq,
		Queued:          len(s.Inbox),
		Usage:           s.Usage,
		CompactionCount: s.Compactions,
		LastCompactedAt: s.LastCompactedAt,
		LastTurn:        s.LastTurn,
		Waiting:         s.waiting(),
	}
	view.Goal = s.Goal.Status(view.Waiting != nil)
	s.describeWork(&view)
	if s.Damage != nil {
		view.Damage = s.Damage.Detail
	}
	if s.Turn != nil {
		view.Approval = s.Turn.Approval
	}
	if s.Goal.Active() {
		view.State = events.StateGoalRunning
	} else if s.Busy() {
		view.State = events.StateBusy
	}
	if view.Class = view.Status(); view.Class == events.StatusRunning {
		view.Activity = s.activity()
	}
	return view
}

func (s *State) activity() events.Activity {
	switch g := s.Goal; {
	case s.pausing():
		return events.ActivityPausing
	case !g.Active() || s.Turn != nil || s.Setup.Submission != nil:
		return ""
	case g.Terms.Check != "" && (g.Phase == goal.Checking || g.Unstarted()):
		return events.ActivityChecking
	case g.Phase == goal.Evaluating:
		return events.ActivityJudging
	}
	return ""
}

func (s *State) waiting() *events.Waiting {
	if s.Admission.Queued { // the backlog knows more
		return &events.Waiting{For: events.WaitRoom}
	}
	if stall := s.Admission.Stall; stall != nil && stall.Push {
		return &events.Waiting{For: events.WaitPush, Detail: stall.Error, Until: stall.RetryAt}
	} else if stall != nil {
		return &events.Waiting{For: events.WaitWorkspace, Detail: stall.Error, Until: stall.RetryAt}
	}
	if stall := s.Retry.Stall; stall != nil {
		return &events.Waiting{For: events.WaitProvider, Detail: stall.Error, Until: stall.RetryAt}
	}
	if s.waitsForHeld() {
		return &events.Waiting{For: events.WaitChildren}
	}
	if s.Turn == nil {
		return nil
	}
	if approval := s.Turn.Approval; approval != nil {
		return &events.Waiting{For: events.WaitApproval, Detail: approval.Tool, Until: approval.ExpiresAt}
	}
	switch wait := s.Turn.Wait; {
	case wait == nil:
		return nil
	case wait.Children:
		return &events.Waiting{For: events.WaitChildren}
	case wait.Job != "":
		return &events.Waiting{For: events.WaitJob, Detail: wait.Job, Until: wait.Until}
	case wait.Signal != "":
		return &events.Waiting{For: events.WaitSignal, Detail: wait.Signal, Until: wait.Until}
	default:
		return &events.Waiting{For: events.WaitTime, Until: wait.Until}
	}
}
