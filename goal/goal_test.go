package goal

import (
	"strings"
	"testing"
	"time"

	"harness-node/events"
)

func TestAnUpdateDropsNoCheckOrLimit(t *testing.T) {
	terms := events.Goal{Condition: "old", Check: "make", Limits: events.Limits{MaxCostUSD: 5, MaxTurns: 9, Deadline: time.Unix(9, 0)}}
	want := terms
	want.Condition, want.MaxTurns = "new", 20
	if got := Merge(terms, events.Goal{Condition: "new", Limits: events.Limits{MaxTurns: 20}}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestSharesAddUpToNoMoreThanIsLeft(t *testing.T) {
	g := New(events.Goal{Limits: events.Limits{MaxSteps: 100, MaxTokens: 1000, MaxCostUSD: 10}}, 1)
	g.Charge(20, events.Usage{Input: 200, CostUSD: 2})
	if share, ok := g.Share(3); !ok || share != (events.Limits{MaxSteps: 20, MaxTokens: 200, MaxCostUSD: 2}) {
		t.Errorf("got %+v, %v", share, ok)
	}
	g.Charge(0, events.Usage{Input: 798})
	if share, ok := g.Share(3); ok { // a share of zero would mean no limit
		t.Errorf("got %+v from two tokens", share)
	}
}

func TestEvidenceIsBoundedHoweverItsLinesFall(t *testing.T) {
	g := New(events.Goal{Condition: "the goal", Check: "make"}, 1)
	noise := strings.Repeat("\n.", 50_000)
	g.Check = &events.GoalChecked{Passed: true, Output: noise}
	var history []events.Message
	for range 50 {
		history = append(history,
			events.Message{Role: events.RoleAssistant, Parts: []events.Part{events.TextPart(noise), {Type: events.PartToolCall, CallID: "c", Name: "bash"}}},
			events.Message{Role: events.RoleTool, Parts: []events.Part{{Type: events.PartToolResult, CallID: "c", Content: events.NewText(noise + "last result")}}})
	}
	evidence := g.Evidence(history, []string{noise}, 24_000)
	if size := events.NewText(evidence).Len(); size > 25_000 || !strings.Contains(evidence, "last result") {
		t.Errorf("the evidence has %d characters", size)
	}
}
