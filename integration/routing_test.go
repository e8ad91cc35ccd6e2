//go:build linux

package integration

import (
	"net/http"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
)

func TestCommandsReachTheOwnerThroughAnotherNode(t *testing.T) {
	t.Parallel()
	t.Run("abort", func(t *testing.T) {
		t.Parallel()
		f := newFleet(t, external, 2, inOrder(longTool))
		id, _, other := f.startLongTool()
		ok(t, other.Abort(t.Context(), id))
		f.awaitToolStopped()
		equal(t, "the reason", other.reaches(id, events.StatusPaused).Goal.PauseReason, events.PauseAborted)
	})
	t.Run("delete", func(t *testing.T) {
		t.Parallel()
		f := newFleet(t, external, 2, inOrder(longTool))
		id, _, other := f.startLongTool()
		ok(t, other.Delete(t.Context(), id))
		f.awaitToolStopped()
		for _, n := range f.nodes {
			_, err := n.Session(t.Context(), id)
			wantError(t, err, http.StatusNotFound, "session")
			eventually(t, n.name+" lists nothing", func() bool { return len(n.list(client.Filter{})) == 0 })
		}
	})
}

// A workdir pins the session, so that whatever the other node is given has to be forwarded.
func TestAHugePromptAndACompactionAreForwarded(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat("Too long for one message. ", 60_000) + "The end."
	summary := strings.Repeat("So is this. ", 100_000) + "The end."
	f := newFleet(t, external, 2, func(_ *fleet, r request) reply {
		if events.Purpose(r.Purpose) == events.PurposeSummary {
			return reply{Text: summary}
		}
		return done
	}).start()
	home, other := f.nodes[0], f.nodes[1]
	id := try(home.Create(t.Context(), client.NewSession{Workdir: home.work})).in(t).ID
	other.converse(id, huge)
	other.converse(id, "A short one.")

	compaction := try(other.Compact(t.Context(), id, client.Compact{KeepTurns: new(1)})).in(t)
	if compaction.TurnsFolded != 1 || !strings.Contains(compaction.Summary.Text(), summary) {
		t.Errorf("the compaction folded %d turns (%s), or its summary is not whole", compaction.TurnsFolded, compaction.SkipReason)
	}
	journal := other.journal(id)
	equal(t, "the prompts", prompts(journal), []string{huge, "A short one."})
	for _, e := range journal {
		equal(t, "the writer of "+string(e.Body.Type()), e.Node.Name(), home.name)
	}
}

func TestAFullFleetQueuesNewWorkUntilItHasRoom(t *testing.T) {
	t.Parallel()
	f := newFleet(t, external, 2, inOrder(longTool))
	f.settings["max_active_sessions"] = 1
	n := f.start().nodes[0]
	awaitLoad := func(want int) {
		eventually(t, "the load is known", func() bool {
			nodes := try(n.Nodes(t.Context())).in(t)
			return len(nodes) == 2 && nodes[0].Sessions+nodes[1].Sessions == want && len(f.ledger.effects()["started"]) >= want
		})
	}
	var ids []string
	for i := range 2 {
		ids = append(ids, n.submit(goal("Take a place")))
		awaitLoad(i + 1)
	}
	if started := f.ledger.effects()["started"]; started[0] == started[1] {
		t.Errorf("both goals went to node %s", started[0])
	}
	ids = append(ids, n.submit(goal("One too many")))
	n.reaches(ids[2], events.StatusQueued)
	equal(t, "goals that have started", len(f.ledger.effects()["started"]), 2)

	f.ledger.open()
	for _, id := range ids {
		n.reaches(id, events.StatusAchieved)
	}
	awaitLoad(0)
	n.reaches(n.submit(goal("Now there is room")), events.StatusAchieved)
}
