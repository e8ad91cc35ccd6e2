//go:build linux

package integration

import (
	"testing"

	"harness-node/client"
	"harness-node/events"
)

func TestAScheduleFiresOnceOnThreeNodes(t *testing.T) {
	slow(t)
	f := newFleet(t, embedded, 3, inOrder(bash("true"))).restoreNodes()
	n, goals := f.nodes[0], []client.Submission{{Goal: events.Goal{Condition: "Tidy up"}}}
	try(n.PutSchedule(t.Context(), "often", client.NewSchedule{Cron: "@every 1s", Goals: goals})).in(t)
	eventually(t, "three firings", func() bool { return try(n.Stats(t.Context())).in(t).ByStatus[events.StatusAchieved] >= 3 })
	ok(t, f.nodes[1].DeleteSchedule(t.Context(), "often"))

	for batch, err := range f.nodes[2].Batches(t.Context()) {
		ok(t, err)
		if sessions := try(f.nodes[2].WaitBatch(t.Context(), batch.ID)).in(t).ByStatus[events.StatusAchieved]; sessions > 1 {
			t.Errorf("%s ran %d times", batch.ID, sessions)
		}
	}
}
