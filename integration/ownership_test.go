//go:build linux

package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

// longTool lasts until the gate opens.
var longTool = bash(record("started") + "; " + untilOpened + "; " + record("finished"))

// toolRuns looks for longTool among the machine's processes. The ID that a command
// could give of itself is that in its own namespace, so it is known by its environment.
func (f *fleet) toolRuns() bool {
	return slices.ContainsFunc(must.Get(filepath.Glob("/proc/[0-9]*")), func(process string) bool {
		command, _ := os.ReadFile(process + "/cmdline") // one that has just ended has neither
		environment, _ := os.ReadFile(process + "/environ")
		return strings.Contains(string(command), untilOpened) && strings.Contains(string(environment), "LEDGER="+f.ledger.dir+"\x00")
	})
}

func (f *fleet) awaitToolStopped() {
	f.t.Helper()
	eventually(f.t, "the tool has stopped", func() bool { return !f.toolRuns() })
}

// startLongTool gives a session that is in longTool, its owner, and another node.
func (f *fleet) startLongTool() (id string, owner, other *node) {
	id = f.start().nodes[0].submit(goal("Take your time"))
	f.awaitEffect("started")
	equal(f.t, "the tool is found running", f.toolRuns(), true)
	owner, other = f.owner(id)
	return id, owner, other
}

func TestAToolThatOutlastsSeveralHeartbeatWindowsRunsOnce(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 2, inOrder(longTool))
	id, owner, other := f.startLongTool()
	time.Sleep(7 * time.Second)
	f.ledger.open()
	other.reaches(id, events.StatusAchieved)
	equal(t, "where it started", f.ledger.effects()["started"], []string{owner.name})
	equal(t, "where it finished", f.ledger.effects()["finished"], []string{owner.name})
	equal(t, "recoveries", len(eventsOfType(other.journal(id), events.TypeSessionRecovered)), 0)
}

func TestAnOwnerThatWasReplacedIsFencedAndStopsItsTool(t *testing.T) {
	slow(t)
	for name, lapse := range map[string]struct{ begin, end func(*node) }{
		"frozen":  {(*node).freeze, (*node).thaw},
		"cut off": {func(n *node) { n.isolated.Store(true) }, func(n *node) { n.isolated.Store(false) }},
		"cut off until its connection is lost": {
			func(n *node) { n.isolated.Store(true) },
			func(n *node) { time.Sleep(6 * time.Second); n.isolated.Store(false) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, external, 2, inOrder(longTool, bash(record("next"))))
			id, owner, other := f.startLongTool()
			lapse.begin(owner)
			other.reaches(id, events.StatusAchieved)
			journal := other.journal(id)

			lapse.end(owner)
			f.awaitToolStopped()
			equal(t, "the status at the old owner", owner.session(id).Status(), events.StatusAchieved)
			owner.drain()
			sameJSON(t, "the journal", other.journal(id), journal)
			equal(t, "the effects", f.ledger.effects(), map[string][]string{"started": {owner.name}, "next": {other.name}})
		})
	}
}

func TestASessionAnswersAsSoonAsItsKilledNodeIsBack(t *testing.T) {
	slow(t)
	for _, store := range []store{lone, external} {
		t.Run(string(store), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, store, 1, inOrder(longTool))
			id, n := f.start().nodes[0].submit(goal("Take your time")), f.nodes[0]
			f.awaitEffect("started")
			history := n.history(id)
			n.kill()
			n.start()

			if listed := n.list(client.Filter{}); len(listed) != 1 || listed[0].ID != id {
				t.Errorf("the list is %+v", listed)
			}
			sameJSON(t, "the history", n.history(id)[:len(history)], history)
			n.converse(id, "Still there?")
			equal(t, "the prompts", prompts(n.journal(id)), []string{"Still there?"})
			equal(t, "the status", n.session(id).Status(), events.StatusAchieved)
			f.awaitToolStopped()
		})
	}
}

func TestASessionPinnedToADeadNodeSaysSo(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 2, inOrder(longTool, bash(record("next")))).start()
	home, other := f.nodes[0], f.nodes[1]
	submission := goal("Work in my folder")
	submission.Workdir = home.work
	id := home.submit(submission)
	f.awaitEffect("started")

	home.kill()
	eventually(t, "the session is stranded", func() bool { return other.session(id).Stranded })
	if listed := other.list(client.Filter{}); len(listed) != 1 || !listed[0].Stranded || listed[0].Pin != home.name {
		t.Errorf("the list is %+v", listed)
	}
	_, err := other.Prompt(t.Context(), id, client.Text("Anybody there?"))
	wantError(t, err, http.StatusServiceUnavailable, "pinned to node "+home.name)

	f.start()
	equal(t, "stranded", other.reaches(id, events.StatusAchieved).Stranded, false)
	equal(t, "where it went on", f.ledger.effects()["next"], []string{home.name})
}

func TestATimerOutlivesItsNode(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 2, inOrder(bash("echo kept > note"), call("wait", settings{"seconds": 5}), bash("grep kept note && "+record("woke")))).start()
	id := f.nodes[0].submit(goal("Sleep a while"))
	var waits []events.Event
	eventually(t, "the wait has begun", func() bool {
		waits = eventsOfType(f.nodes[0].journal(id), events.TypeWaitStarted)
		return len(waits) > 0
	})
	owner, other := f.writer(waits[0])
	owner.kill()

	f.awaitEffect("woke")
	if early := time.Until(waits[0].Body.(*events.WaitStarted).Until); early > 0 {
		t.Errorf("it woke %s early", early)
	}
	other.reaches(id, events.StatusAchieved)
	equal(t, "waits", len(eventsOfType(other.journal(id), events.TypeWaitStarted)), 1)
}

func TestAnApprovalOutlivesItsNode(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 2, inOrder(bash(record("approved"))))
	f.settings["approvals"] = []settings{{"tool": "bash"}}
	id := f.start().nodes[0].submit(goal("Ask first"))
	approval := f.nodes[0].reaches(id, events.StatusApproval).Approval
	owner, other := f.owner(id)
	owner.kill()

	eventually(t, "the approval is listed", func() bool {
		for listed, err := range other.Approvals(t.Context()) {
			return try(listed, err).in(t).ID == approval.ID
		}
		return false
	})
	equal(t, "effects before the decision", len(f.ledger.effects()), 0)
	try(other.Decide(t.Context(), approval.ID, client.Decision{Decision: events.DecisionApproved})).in(t)
	other.reaches(id, events.StatusAchieved)
	equal(t, "the effects", f.ledger.effects(), map[string][]string{"approved": {other.name}})
}

func TestSubGoalsSpreadOverTheNodesAndOutliveTheirParentsNode(t *testing.T) {
	slow(t)
	children := []string{"workload-1", "workload-2", "workload-3", "workload-4"}
	f := newFleet(t, external, 2, steps(func(_ *fleet, r request, step int) reply {
		switch name := string(workloadName.Find(r.Body)); {
		case name == "" && step == 1:
			var goals []settings
			for _, child := range children {
				goals = append(goals, settings{"condition": "Finish " + child})
			}
			return call("delegate", settings{"goals": goals})
		case step == 1:
			return bash(record(name) + "; " + untilOpened)
		}
		return done
	})).start()
	id := f.nodes[0].submit(goal("Share out the work"))
	used := map[string]bool{}
	for _, child := range children {
		f.awaitEffect(child)
		used[f.ledger.effects()[child][0]] = true
	}
	equal(t, "nodes with a sub-goal", len(used), 2)

	owner, other := f.owner(id)
	owner.kill()
	f.ledger.open()
	other.reaches(id, events.StatusAchieved)
	reports := eventsOfType(other.journal(id), events.TypeChildReported)
	equal(t, "reports", len(reports), len(children))
	for _, report := range reports {
		equal(t, "achieved", report.Body.(*events.ChildReported).Achieved, true)
	}
	equal(t, "sub-goals", len(other.list(client.Filter{Parent: id})), len(children))
	for child, nodes := range f.ledger.effects() {
		equal(t, "runs of "+child, len(nodes), 1)
	}
}
