package session

import (
	"testing"

	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestACallThatWasStoredWithNoCostHasAnUnknownOne(t *testing.T) {
	var s State
	for i, body := range []events.Body{
		&events.SessionCreated{},
		&events.GoalSet{Goal: events.Goal{Condition: "Rest"}},
		&events.UsageAdded{Calls: 1, Usage: events.Usage{Input: 900}}, // as the first release stored an unpriced call
		&events.UsageAdded{Calls: 1, Usage: events.Usage{Input: 900, CostUSD: 0.5}},
	} {
		must.Do(s.Apply(events.Event{Seq: uint64(i + 1), Body: body}))
		if s.Steps > 0 && (!s.Usage.Unpriced() || !s.OwnUsage.Unpriced() || !s.Goal.Spent.CostUnknown) {
			t.Errorf("the cost passes for known: %+v, %+v, %+v", s.Usage, s.OwnUsage, s.Goal.Spent)
		}
	}
}
