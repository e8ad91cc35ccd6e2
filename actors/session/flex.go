package session

import (
	"time"

	"harness-node/events"
)

// FlexState is what decides when a goal with a deadline leaves the flex tier.
type FlexState struct {
	// Since is when the goal was set.
	Since time.Time `json:"since,omitzero"`
	// Waited is how long the goal has waited for capacity, in nanoseconds. A time.Duration has no JSON form.
	Waited int64 `json:"waited,omitzero"`
}

func (f *FlexState) observe(e events.Event) {
	switch body := e.Body.(type) {
	case *events.GoalSet:
		*f = FlexState{Since: e.Time}
	case *events.GoalStalled:
		if body.NoCapacity {
			f.Waited += max(0, body.RetryAt.Sub(e.Time).Nanoseconds())
		}
	}
}

// flex reports whether a call that begins now asks for the flex tier, and when the standard
// tier takes over. With no deadline, that is never.
//
// Nobody knows how much work is left. So the last quarter of the goal's time is kept for the
// standard tier, and more if capacity is scarce: a goal never waits for longer than it has left.
func (s *State) flex(w World) (asks bool, until time.Time) {
	if !s.forGoal() || s.Goal.Terms.Flex == nil || !*s.Goal.Terms.Flex {
		return false, time.Time{}
	}
	deadline := s.Goal.Terms.Deadline
	if deadline.IsZero() {
		return true, time.Time{}
	}
	until = deadline.Add(-max(deadline.Sub(s.Flex.Since)/4, time.Duration(s.Flex.Waited)))
	return w.Now.Before(until), until
}
