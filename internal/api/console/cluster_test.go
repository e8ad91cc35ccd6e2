//go:build linux

package console_test

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestThreeRealNodesFreezeAndDie(t *testing.T) {
	b := newTab(t, 200_000)
	names := []string{"alder", "birch", "cedar"}
	nodes := b.startCluster(1, names...)
	page, second, third := nodes[0], nodes[1], nodes[2]
	pinned := func(goal events.Goal) client.Submission {
		return client.Submission{Goal: goal, NewSession: client.NewSession{Workdir: must.Get(os.MkdirTemp(third.work, ""))}}
	}
	approval := third.submit(pinned(goalOf("Release version 2.4 of the SDK")), events.StatusApproval, bash("", "git push origin v2.4.0"))
	third.submit(pinned(limited("Find why the nightly export deadlocks", 1)), events.StatusPaused, bash("", "echo 1"))
	writers := map[string]string{}
	for _, service := range []string{"ledger", "search", "mailer"} {
		running := page.submit(ofTeam("platform", goalOf("Move "+service+" to structured logging")), events.StatusRunning, reply{Text: "I will start with the handlers", Hang: true})
		writers[running.Node] = running.ID
	}
	b.do(chromedp.Navigate(page.URL))
	b.signIn().see(".row button", "Approve")
	b.see(".tile.running", "3")

	t.Log("a reply that another node has begun is shown from its start")
	b.open(writers["birch"])
	b.see(".draft", "I will start with the handlers")
	b.visit("#/")

	t.Log("one node dies, and the others are full")
	third.kill()
	b.see("#alarms", "Node cedar: Down since")
	b.see("h1", "The cluster needs attention")
	b.see("#link", "Trouble")
	b.see(".tile.stranded", "2")
	b.see(".tile.running", "2")
	b.see(".row.queued", "Queued for room")
	b.see(".row.stranded", "Its files are on cedar")
	b.seeNo(".row button", "")
	b.shoot("alarm-down")
	stranded := nodetest.All(second.Sessions(b.Ctx, client.Filter{Causes: []events.Cause{events.CauseNodeDown}}))
	if len(stranded) != 2 || !slices.ContainsFunc(stranded, func(s events.Session) bool { return s.ID == approval.ID }) {
		t.Errorf("the API lists these as stranded: %+v", stranded)
	}
	b.open(approval.ID)
	b.see(".callout.stranded", "Its files are on cedar")
	b.see(".entry", "git push")
	b.seeNo(".callout button, .composer, .fork", "")
	b.shoot("session-stranded")
	b.visit("#/nodes")
	b.see("h1", "2 nodes running, 1 down")
	b.see(".nodes li", "Down since")
	b.shoot("nodes-down")

	t.Log("a second node dies")
	b.visit("#/")
	b.see(".row.running", "")
	second.kill()
	b.see("#alarms", "Node alder")
	b.see("#alarms", "birch")
	b.see("#link", "Stopped")
	b.see(".outdated h1", "No work can go on")
	b.shoot("alarm-quorum")
	b.do(chromedp.Reload())
	b.see("h1", "No work can go on")
	b.visit("#/nodes")
	b.see("h1", "1 node running, 2 down")
	b.see(".badge", "No quorum")
	b.see(".headline", "0 sessions at work")
	b.seeNo(".nodes", "Ready")
	b.shoot("nodes-quorum")

	t.Log("the page's own node freezes, and comes back")
	page.signal(syscall.SIGSTOP)
	b.see("#outage", "Not updated since")
	b.see("#link", "Disconnected")
	b.shoot("alarm-frozen")
	page.signal(syscall.SIGCONT)
	b.seeNo("#outage", "")
}
