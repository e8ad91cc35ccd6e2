package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"harness-node/events"
)

// The integration tests show that real nodes give these answers.
func TestTroubleInTheClusterIsAnAlarm(t *testing.T) {
	b := signedIn(t)
	b.see("h1", "Nothing needs attention")
	b.intercept("/node", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"name": "a", "sessions": 0, "capacity": 9, "trouble": {"kind": "no_quorum", "detail": "too few servers"}},
			{"name": "b", "sessions": 6, "capacity": 9, "down_since": "2026-06-15T12:00:00Z"}]`)
	})
	b.see("h1", "The cluster needs attention")
	b.see("#alarms", "Node a: too few servers")
	b.see("#alarms", "Node b: Down since Jun 15, 2026")
	b.see("#link", "Trouble")
	b.visit("#/nodes")
	b.see("h1", "1 node running, 1 down")
	b.see(".badge", "No quorum")
	b.seeNo(".nodes", "Ready")
	b.intercept("/node", nil)
	b.see("#link", "Live")
	b.seeNo("#alarms p", "")
}

func TestAStrandedSessionOffersNothingThatWouldFail(t *testing.T) {
	b := signedIn(t)
	b.pursue(goalOf("Publish"), events.StatusApproval, bash("", "git push"))
	b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"))
	b.see(".row button", "Approve")
	_, list := b.Raw(http.MethodGet, "/session", "")
	b.intercept("/session", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.ReplaceAll(list, `"workdir":`, `"pin":"b","stranded":true,"workdir":`))
	})
	b.see(".tile.stranded", "2")
	b.see(".row.stranded", "Its files are on b")
	b.seeNo(".row button", "")
}

func TestFailingModelCallsAreAnAlarm(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(goalOf("Try"), events.StatusWaiting, reply{Status: http.StatusInternalServerError, Error: "it broke"})
	b.see("h1", "Model calls are failing for 1 session")
	b.OK(b.Delete(b.Ctx, id))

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
