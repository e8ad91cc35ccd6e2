package session

import (
	"testing"

	"harness-node/events"
	"harness-node/providers"
)

// The first release recorded no event for a stop of its own before it aborted the sub-goals.
func TestAJournalThatAbortsSubGoalsWithNoStopGoesOn(t *testing.T) {
	prompt := events.UserMessage("Go.")
	prompt.Origin = events.OriginGoal
	call := events.Message{Role: events.RoleAssistant, Stop: events.StopDone, Parts: []events.Part{{Type: events.PartToolCall, CallID: "call", Name: DelegateTool}}}
	s := new(State)
	for _, body := range []events.Body{
		&events.SessionCreated{},
		&events.GoalSet{Goal: events.Goal{Condition: "anything"}},
		&events.MessageAdded{Message: prompt},
		&events.MessageAdded{Message: call},
		&events.ChildrenPlanned{CallID: "call", Children: []events.Child{{SessionID: "child"}}},
		&events.WaitStarted{CallID: "call", Children: true},
		&events.ChildrenAborted{},
		&events.ChildReported{Child: "child"},
	} {
		if err := s.Apply(events.Event{Seq: s.Seq + 1, Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	next := s.nextWork(World{Info: func(string) providers.Info { return providers.Info{} }})
	record, ok := next.(Record)
	if !ok || s.Apply(events.Event{Seq: s.Seq + 1, Body: record.Body}) != nil || s.hasOpenCall() {
		t.Errorf("got %#v, want the call's result", next)
	}
}
