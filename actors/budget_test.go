package actors_test

import (
	"strings"
	"testing"
	"time"

	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/events"
)

func TestWorkThatADailyBudgetHoldsGoesOnAtMidnight(t *testing.T) {
	inFleet(t, 0, 4, func(f *fleet) {
		f.worker = steps(100, 100)
		midnight := time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)
		time.Sleep(time.Until(midnight) - time.Minute) // before there are nodes, whose every tick would be run
		f.join("node0")
		f.join("node1")
		goal := f.submit("long", events.SessionCreated{Payer: events.Payer{Submitter: "ann"}}, events.Goal{})
		time.Sleep(time.Until(midnight) - time.Second)
		held := f.viewOf(goal.id)
		f.require(held.Waiting != nil && held.Waiting.For == events.WaitBudget && held.OwnUsage.CostUSD < 1.1*perDay, "before midnight it is %+v", held)
		time.Sleep(2 * time.Second)
		f.require(f.viewOf(goal.id).OwnUsage.CostUSD > held.OwnUsage.CostUSD, "it has not gone on a second after midnight")
		time.Sleep(time.Minute)
		spent := f.viewOf(goal.id).OwnUsage.CostUSD
		f.require(1.8*perDay < spent && spent < 2.2*perDay, "two days cost $%.3f", spent)
	})
}

func TestASummaryByAModelWithoutAPriceIsRefusedUnderACap(t *testing.T) {
	inFleet(t, 1, 1, func(f *fleet) {
		f.setLimit(budget.Limit{Name: "night", MaxUSD: 10})
		goal := f.submit("short", in("night"), events.Goal{})
		time.Sleep(time.Minute)
		err := f.nodes[0].Send(f.t.Context(), goal.id, session.Compact{CompactionRequested: events.CompactionRequested{Model: "anthropic/unheard-of", KeepTurns: 1}})
		f.require(err != nil && strings.Contains(err.Error(), "no known price"), "got %v", err)
	})
}
