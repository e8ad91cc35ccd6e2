package console_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestAMistypedCheckIsShownAndMended(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(events.Goal{Condition: "Rest", Check: "ture", Limits: events.Limits{MaxTurns: 1}}, events.StatusPaused)
	b.see(".row.paused", "The check fails.")
	b.open(id)
	b.click("header button", "Edit goal")
	b.enter("[name=check]", "true\r")
	b.see(".callout.achieved", "")

	b.click("header button", "Change model")
	b.see("dialog", "")
	b.until(`document.querySelector("#models option[value='test/worker']")`)
	b.enter("[name=model]", "test/other\r")
	b.see("header .meta", "test/other")
	b.see(".entry", "Model changed")
	if last := must.Get(b.Messages(b.Ctx, id, false)); last[len(last)-1].Model != "test/worker" {
		t.Errorf("changing the model has caused a message: %+v", last[len(last)-1])
	}
	b.click("header button", "Clear goal")
	b.click("dialog button", "Clear")
	b.see("h1", "Session without a goal")
	b.click("header button", "Delete")
	b.click("dialog button", "Delete")
	b.see(".empty", "No goals yet")
}

func TestAForkSaysWhyItCannotGoOn(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(events.Goal{Condition: "Hold", Limits: events.Limits{MaxCostUSD: 3}}, events.StatusRunning, reply{Hang: true})
	must.Eventually(b, "the model is called", func() bool { return must.Get(b.Session(b.Ctx, id)).Messages > 0 })
	must.Get(b.Prompt(b.Ctx, id, client.Prompt{Parts: []events.Part{events.TextPart("Later")}, Delivery: "next_turn"}))
	b.open(id)
	b.see(".operator.queued", "Later")
	b.click("header button", "Fork")
	b.enter("[name=model]", "tset/worker\r")
	b.see("dialog .problem", "unknown provider")
	b.enter("[name=model]", "test/unpriced\r")
	b.see("dialog .problem", "price")
	b.enter("[name=model]", "test/worker")
	b.enter("[name=max_cost_usd]", "2\r")
	b.see(".facts", "Forked from")
	b.see(".spend", "of $2.00")
	b.see(".entry", "Goal updated")
	b.seeNo(".operator.queued", "")
}

func TestAForkWithANewGoalKeepsItsCap(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(events.Goal{Condition: "First", Limits: events.Limits{MaxCostUSD: 3}}, events.StatusAchieved, done)
	b.open(id)
	b.click("header button", "Fork")
	b.enter("[name=condition]", "Second")
	b.click("dialog button", "Fork")
	b.see(".facts", "Forked from")
	b.see("h1", "Second")
	b.see(".spend", "of $3.00")
}

func TestThePageSaysWhatTheSessionIsBusyWith(t *testing.T) {
	b := signedIn(t)
	dir := b.Folder()
	gate := func(name string) string { return "until [ -e " + name + " ]; do sleep 0.05; done; echo through" }
	open := func(name string) { b.OK(os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	b.teach("Linger", script{replies: []reply{bash("", gate("tool")), awaitSignal("ci"), done}})

	t.Setenv("HOME", filepath.Dir(dir))
	b.press("n")
	b.enter("[name=condition]", "Linger")
	b.enter("[name=check]", gate("check"))
	b.enter("[name=workdir]", "~/"+filepath.Base(dir)+"\r")
	b.see(".callout", "Running the check")
	open("check")

	b.click(".call summary", "no result yet")
	b.click("header button", "Pause")
	b.see(".callout", "Pausing")
	open("tool")
	b.see(".call[open] .output", "through")
	b.click(".callout button", "Resume")
	b.click("dialog button", "Resume")

	for _, name := range []string{"CI", "ci "} {
		b.click(".callout button", "Signal")
		b.enter("[name=name]", name+"\r")
		b.see(".toast", `Nothing matched "`+name+`". The session still waits for "ci".`)
	}
}

func TestEveryKindOfFieldCanBeTyped(t *testing.T) {
	b := signedIn(t)
	b.press("n")
	b.enter("[name=condition]", "Rest")
	b.click("dialog summary", "more")
	b.enter("[name=labels]", "team=web")
	b.enter("[name=protect]", "my tests/**\r{a,b}.txt\r")
	b.enter("[name=priority]", "-2")
	b.click("[name=flex]", "")
	b.enter("[name=files]", "[{")
	b.click("dialog button", "Submit")
	b.see("dialog .problem", "files: must be JSON")
	b.enter("[name=files]", `[{"path": "in.csv", "text": "1"}]`)
	b.click("dialog button", "Submit")
	b.see(".facts code", "in.csv")
	s := nodetest.All(b.Sessions(b.Ctx, client.Filter{Labels: map[string]string{"team": "web"}}))[0]
	if s.Priority != -2 || !*s.Goal.Flex || !slices.Equal(*s.Goal.Protect, []string{"my tests/**", "{a,b}.txt"}) {
		t.Errorf("the form has made %+v with %+v", s, s.Goal)
	}
}
