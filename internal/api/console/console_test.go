package console_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestOnlyTheFilesNeedNoToken(t *testing.T) {
	l := newLab(t, 200_000)
	for _, c := range []struct {
		path, token string
		status      int
		mediaType   string
	}{
		{"/", "", http.StatusOK, "text/html"},
		{"/console/js/main.js", "", http.StatusOK, "text/javascript"},
		{"/console/js/", "", http.StatusUnauthorized, "application/json"},
		{"/console/../session", "", http.StatusUnauthorized, "application/json"},
		{"/session", "", http.StatusUnauthorized, "application/json"},
		{"/console/missing.js", token, http.StatusNotFound, "application/json"},
		{"/missing", token, http.StatusNotFound, "application/json"},
	} {
		r, w := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+c.token)
		l.API.ServeHTTP(w, r)
		if got := w.Header().Get("Content-Type"); w.Code != c.status || !strings.HasPrefix(got, c.mediaType) {
			t.Errorf("%s: %d %s, want %d %s", c.path, w.Code, got, c.status, c.mediaType)
		}
	}
}

func TestSignInSubmitAndSignOut(t *testing.T) {
	b := newTab(t, 200_000)
	b.enter(".sign-in input", "wrong\r")
	b.see(".problem", "not this node's token")
	b.signIn().see(".empty", "No goals yet")

	b.press("n")
	b.enter("[name=condition]", "Say done")
	b.enter("[name=evaluator]", "none\r")
	b.see("dialog .problem", "needs a check")
	b.enter("[name=check]", "true\r")
	b.see(".callout", "Check passed")

	b.do(chromedp.Reload())
	b.see(".entry", "Achieved")
	b.see(".facts code", "true")
	b.see(".facts code", "none")
	b.visit("#/nodes")
	b.see("h1", "1 node running")
	b.see("td", "test/worker")
	b.visit("#/session/" + events.NewSessionID())
	b.see(".empty", "No such session")

	b.click("button", "Sign out")
	b.see(".sign-in", "")
	if strings.Contains(eval[string](b, "JSON.stringify(sessionStorage)"), token) {
		t.Error("the token outlived signing out")
	}
}

func TestBoardPutsWhatNeedsAttentionFirstAndActsOnIt(t *testing.T) {
	b := signedIn(t)
	approval := b.pursue(goalOf("Publish"), events.StatusApproval, bash("", "echo went ahead # git push\nfalse && git push"), done)
	budget := b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"), done)
	waiting := b.pursue(goalOf("Await"), events.StatusWaiting, awaitSignal("ci"), done)
	b.pursue(goalOf("Rest"), events.StatusAchieved)
	b.see(".row.achieved", "Rest")
	must.Eventually(b, "the board is in order of urgency", func() bool {
		return slices.Equal(b.texts(".row .title"), []string{"Publish", "Count", "Await", "Rest"})
	})
	b.press("jj")
	b.see(".title:focus", "Count")
	b.see("h1", "2 sessions need attention")
	b.see(".row.approval", "false && git push")
	b.see(".row.paused", "max_steps: 1 of 1 used")

	b.press("/")
	b.enter(".search:focus", "max_steps")
	b.seeNo(".row", "Publish")
	b.click(".row button", "Raise limit")
	b.enter("[name=max_steps]", "1\r")
	b.see("dialog .problem", "max_steps")
	b.enter("[name=max_steps]", "9\r")
	if got := b.AwaitStatus(budget, events.StatusAchieved).Goal.MaxSteps; got != 9 {
		t.Errorf("max_steps is %d, want 9", got)
	}
	b.click(".empty button", "Clear the filters")

	b.click(".row button", "Approve")
	b.click("dialog button", "Approve")
	b.AwaitStatus(approval, events.StatusAchieved)
	if said := b.history(approval); !strings.Contains(said, "went ahead") {
		t.Errorf("the approved call did not run:\n%s", said)
	}
	b.seeNo("dialog", "")
	b.click(".row button", "Signal")
	b.click("dialog button", "Send")
	b.AwaitStatus(waiting, events.StatusAchieved)
	b.see("h1", "Nothing needs attention")
	b.see(".tile.achieved", "4")
}

func TestResumingManyLowersNoLimit(t *testing.T) {
	b := signedIn(t)
	spent := b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"), done)
	refused := b.pursue(limited("Pay", 50), events.StatusPaused, reply{Status: http.StatusUnauthorized, Error: "bad key"}, done)
	raised := b.pursue(limited("Add", 1), events.StatusPaused, bash("", "echo 1"), reply{Status: http.StatusUnauthorized, Error: "bad key"}, done)
	b.click("button", "Resume 3 paused")
	b.see("dialog .listing", "Add")
	must.Get(b.ResumeGoal(b.Ctx, raised, events.Limits{MaxSteps: 70})) // by someone else, while the dialog is open
	b.AwaitStatus(raised, events.StatusPaused)
	b.enter("[name=max_steps]", "9\r")
	for id, want := range map[string]int{spent: 9, refused: 50, raised: 70} {
		if got := b.AwaitStatus(id, events.StatusAchieved).Goal.MaxSteps; got != want {
			t.Errorf("max_steps is %d, want %d", got, want)
		}
	}
}

func TestRaisingOneLimitUndoesNoHigherRaise(t *testing.T) {
	b := signedIn(t)
	for _, form := range []struct{ opener, verb, toast string }{{"Raise limit", "Resume", "Goal resumed"}, {"Edit goal", "Save and resume", "Goal saved"}} {
		id := b.pursue(limited("Count for "+form.verb, 1), events.StatusPaused, bash("", "echo 1"), awaitSignal("ci"))
		b.open(id)
		b.click("button", form.opener)
		must.Get(b.ResumeGoal(b.Ctx, id, events.Limits{MaxSteps: 70})) // by someone else, while the dialog is open
		b.click("dialog button", form.verb)
		b.see(".toast", form.toast)
		if got := must.Get(b.Session(b.Ctx, id)).Goal.MaxSteps; got != 70 {
			t.Errorf("after %q, max_steps is %d, want 70", form.opener, got)
		}
	}
}

func TestARaiseBesideAnotherChangeUndoesNoHigherRaise(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"), reply{Status: http.StatusUnauthorized, Error: "bad key"})
	b.click("button", "Raise limit")
	must.Get(b.ResumeGoal(b.Ctx, id, events.Limits{MaxSteps: 70})) // by someone else, while the dialog is open
	b.AwaitStatus(id, events.StatusPaused)
	b.enter("[name=max_cost_usd]", "5\r")
	b.see(".toast", "Goal resumed")
	if got := must.Get(b.Session(b.Ctx, id)).Goal; got.MaxSteps != 70 || got.MaxCostUSD != 5 {
		t.Errorf("the limits are %+v, want 70 steps and $5", got.Limits)
	}
}

func TestRaisingABatchsCapUndoesNoHigherRaise(t *testing.T) {
	b := signedIn(t)
	b.teach("Await", script{replies: []reply{awaitSignal("ci")}})
	must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{{Goal: goalOf("Await")}}, BatchLimits: client.BatchLimits{MaxCostUSD: 5}}))
	b.visit("#/batch/night")
	b.click(".batch button", "Pause")
	b.click(".batch button", "Resume")
	must.Get(b.ResumeBatch(b.Ctx, "night", client.BatchLimits{MaxCostUSD: 70})) // by someone else, while the dialog is open
	b.enter("[name=max_cost_usd]", "7\r")
	b.see(".toast", "Batch resumed")
	if got := must.Get(b.Batch(b.Ctx, "night")).MaxCostUSD; got != 70 {
		t.Errorf("the cap is $%g, want $70", got)
	}
}

func TestACostLimitOfZeroIsRefused(t *testing.T) {
	b := signedIn(t)
	b.press("n")
	b.enter("[name=condition]", "Say done")
	b.enter("[name=max_cost_usd]", "0\r")
	b.see("dialog .problem", "max_cost_usd: must be above 0")
	b.click("dialog button", "Cancel")

	for _, condition := range []string{"Count", "Add"} {
		b.pursue(limited(condition, 1), events.StatusPaused, bash("", "echo 1"), done)
	}
	b.click("button", "Resume 2 paused")
	b.enter("[name=max_cost_usd]", "0\r")
	b.see("dialog .problem", "max_cost_usd: must be above 0")
}
