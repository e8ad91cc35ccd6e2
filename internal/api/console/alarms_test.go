package console_test

import (
	"net/http"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestFailingModelCallsAreAnAlarm(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(goalOf("Try"), events.StatusWaiting, reply{Status: http.StatusInternalServerError, Error: "it broke"})
	b.see("h1", "Model calls are failing for 1 session")
	b.OK(b.Delete(b.Ctx, id))
	must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{{Goal: goalOf("Try")}}}))
	b.visit("#/batch/night")
	b.see(".callout", "Model calls are failing for 1 session")
	b.OK(b.DeleteBatch(b.Ctx, "night"))
	b.see(".empty", "No such batch")

	b.pursue(goalOf("Pay"), events.StatusPaused, reply{Status: http.StatusUnauthorized, Error: "bad key"})
	b.visit("#/nodes")
	b.see("td .problem", "bad key")
	b.pursue(goalOf("Rest"), events.StatusAchieved)
	if models, err := b.Models(b.Ctx); err != nil || models[0].Failure != "" {
		t.Errorf("after a call that succeeded: %+v, %v", models, err)
	}
}

func TestAFrozenNodeIsNoticedAndSoIsItsReturn(t *testing.T) {
	b := signedIn(t)
	b.see("#link", "Live")
	b.see("h1", "Nothing needs attention")
	thaw := b.freeze("")
	// The time is that of the last answer, which is older than the 4 s that the page waits for one.
	const recentTimes = `[0, 1, 2].map((s) => new Date(Date.now() - 1000 * s).toLocaleTimeString(undefined, {hourCycle: "h23"}))`
	b.see("#outage", "Not updated since")
	if eval[bool](b, "%s.some((time) => outage.textContent.includes(time))", recentTimes) {
		t.Errorf("the banner gives the time at which it appeared: %q", b.texts("#outage"))
	}
	b.see("h1", "This page is out of date")
	thaw()
	b.seeNo("#outage", "")
	b.see("h1", "Nothing needs attention")
}

func TestANodeThatAnswersOnlyWithErrorsIsAnAlarm(t *testing.T) {
	b := signedIn(t)
	b.see("h1", "Nothing needs attention")
	b.intercept("", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	b.see("#outage", "status 500")
	b.see("h1", "This page is out of date")
	b.see("#link", "Disconnected")
}

func TestAnOutageOutlastsAChangeOfPage(t *testing.T) {
	b := signedIn(t)
	b.see("h1", "Nothing needs attention")
	b.freeze("")
	b.see("#outage", "Not updated since")
	banner := b.texts("#outage")[0]
	b.visit("#/nodes")
	b.see(".empty", "Loading nodes")
	b.visit("#/")
	b.see(".board h1", "")
	if title := b.texts(".board h1")[0]; title != "This page is out of date" {
		t.Errorf("the title is %q", title)
	}
	b.see("#outage", "")
	if got := b.texts("#outage")[0]; got != banner {
		t.Errorf("the banner %q has become %q", banner, got)
	}
}

func TestABatchThatItsCapHasStoppedNeedsAttention(t *testing.T) {
	b := newTab(t, 1_000_000).signIn()
	b.teach("Spend", script{replies: []reply{costing(2, bash("", "echo $RANDOM > x"))}})
	must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{{Goal: goalOf("Spend")}}, BatchLimits: client.BatchLimits{MaxCostUSD: 1}}))
	b.see(".row.queued", "Queued for budget")
	b.see("h1", "Batch night is paused")
	b.OK(b.DeleteBatch(b.Ctx, "night"))
	b.see("h1", "Nothing needs attention")
}
