package session

import (
	"harness-node/events"
)

// LostCall estimates the model call that the session's last owner was making, or was about to
// make, if it stopped with the journal as it is. The provider charges for such a call.
func (s *State) LostCall(w World) (lost events.UsageAdded, model string) {
	if s.Admission.Queued {
		return lost, ""
	}
	work := s.nextWork(w)
	request := requestOf(work)
	if request == nil {
		return lost, ""
	}
	usage, _ := s.LikelyCost(w, work)
	return events.UsageAdded{Purpose: request.Purpose, Calls: 1, Usage: usage}, request.Model
}

// overCap names the goal's cap on tokens or dollars that is spent, or returns "". These two bind
// all that the session does, also once the goal is paused or achieved.
func (s *State) overCap() string {
	if s.Goal == nil {
		return ""
	}
	return s.Goal.OverCap()
}

// HeldBy names the cap that keeps the prompts in the inbox from the model, or returns "".
func (s *State) HeldBy() string {
	if len(s.Inbox) == 0 || s.Turn != nil || s.Goal.Active() {
		return ""
	}
	return s.overCap()
}

// countsDollars reports whether a cap depends on the cost of the session's calls.
func (s *State) countsDollars(w World) bool {
	return w.SharedCap || s.Goal != nil && s.Goal.Terms.MaxCostUSD > 0
}

// charge counts the session's own model calls.
func (s *State) charge(calls int, usage events.Usage) {
	s.OwnUsage = s.OwnUsage.Add(usage)
	s.chargeWork(calls, usage)
}

// chargeWork counts model calls against the session, the open turn and the goal that they served.
// Those of other work count against the goal's caps, if it has any.
func (s *State) chargeWork(calls int, usage events.Usage) {
	s.chargeSession(calls, usage)
	if s.Turn != nil {
		s.Turn.Steps += calls
	}
	if s.Goal.Open() && (s.Turn == nil || s.Turn.ForGoal) {
		s.Goal.Charge(calls, usage)
	} else if s.Goal.Capped() {
		s.Goal.Charge(0, usage)
	}
}

func (s *State) chargeSession(calls int, usage events.Usage) {
	s.Usage.Usage, s.Steps = s.Usage.Add(usage), s.Steps+calls
	if calls > 0 {
		s.Tree.SpentAt = s.Seq
	}
}

// Held is the outcome of a task whose model call a shared limit did not allow.
func Held() Facts { return Facts{&events.SessionQueued{}} }
