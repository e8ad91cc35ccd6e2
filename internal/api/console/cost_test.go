package console_test

import (
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func TestACostWithNoPriceIsUnknown(t *testing.T) {
	b := newTab(t, 200_000)
	b.Config.Models = nil
	b.Restart()
	b.signIn()
	id := b.pursue(goalOf("Listen"), events.StatusWaiting, awaitSignal("never"))
	b.see(".total", "Cost unknown")
	b.open(id)
	b.see(".spend", "Cost unknown")
	b.seeNo("body", "$0.00")
	must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{{Goal: goalOf("Rest")}}}))
	b.visit("#/batches")
	b.see("td", "Cost unknown")
}

// costing makes a reply cost so many times $0.15, at the lab's price.
func costing(times int, r reply) reply {
	r.Usage = &providertest.Usage{Input: times * 50_000}
	return r
}

func TestABatchCountsWhatAResumedSubGoalSpendsAndNothingElse(t *testing.T) {
	b := newTab(t, 1_000_000).signIn()
	judged := func(condition string) events.Goal {
		return events.Goal{Condition: condition, Check: "true", Evaluator: events.NoEvaluator}
	}
	b.pursue(judged("Elsewhere"), events.StatusAchieved, costing(10, done))
	delegate := reply{Calls: []providertest.Call{{Name: "delegate", Arguments: `{"goals": [{"condition": "Do a part"}]}`}}}
	b.teach("Divide", script{replies: []reply{costing(1, delegate), costing(1, done)}})
	b.teach("Do a part", script{replies: []reply{{Status: 401, Error: "bad key"}, costing(4, awaitSignal("never"))}})
	must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{{Goal: judged("Divide")}}}))

	b.visit("#/batch/night")
	b.see(".row.achieved", "Divide")
	b.see(".total", "$0.30")
	b.click(".row.paused button", "Resume")
	b.click("dialog button", "Resume")
	b.see(".row.waiting", "Do a part")
	b.see(".total", "$0.90")
	b.visit("#/")
	b.see(".total", "$2.40")
	b.enter(".search", "night")
	b.seeTitles("Divide", "Do a part")
	b.see(".total", "$0.90")
}
