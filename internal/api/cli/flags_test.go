package cli

import (
	"strings"
	"testing"
	"time"

	"harness-node/events"
)

func TestDeadlinesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 1, 31, 22, 0, 0, 0, time.FixedZone("", 3600))
	for typed, want := range map[string]string{
		"1h30m":                "2030-01-31T23:30:00+01:00",
		"23:15":                "2030-01-31T23:15:00+01:00",
		"07:30":                "2030-02-01T07:30:00+01:00",
		"7:30":                 "2030-02-01T07:30:00+01:00",
		"2030-02-03 07:30":     "2030-02-03T07:30:00+01:00",
		"2030-02-03T07:30:00Z": "2030-02-03T07:30:00Z",
	} {
		if got, err := parseDeadline(typed, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%s: got %v, %v; want %s", typed, got, err, want)
		}
	}
	for _, typed := range []string{"", "8", "tomorrow", "01/02/2030", "25:00"} {
		if got, err := parseDeadline(typed, now); err == nil {
			t.Errorf("%q was read as %v", typed, got)
		}
	}
}

func TestTheSuggestedLimitsLeaveRoomToGoOn(t *testing.T) {
	got := raisedLimits(&events.GoalStatus{
		PauseReason: events.PauseBudget,
		Goal:        events.Goal{Limits: events.Limits{MaxTurns: 100, MaxTokens: 1_000_000, MaxCostUSD: 0.5, Deadline: time.Unix(1, 0)}},
		Spent:       events.Spent{Turns: 3, Tokens: 1_000_000, CostUSD: 1.2},
	})
	if want := "--max-tokens 2000000 --max-cost-usd 2 --deadline 1h"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
