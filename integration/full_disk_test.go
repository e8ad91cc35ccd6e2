//go:build linux

package integration

import (
	"slices"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/storetest"
)

func TestANodeWithAFullDiskHandsItsGoalsOver(t *testing.T) {
	slow(t)
	f := newFleet(t, embedded, 3, workload(200*time.Millisecond))
	f.model.Window, f.model.Advertise = workloadWindow, true
	if f.mountDisks(96); f.nodes[0].disk == "" {
		t.Skip("it takes the right to mount")
	}
	f.restoreNodes()
	ids := []string{f.nodes[0].submit(workloadGoal(0))}
	f.awaitEffect("workload-0000/" + tag(1))
	full, other := f.owner(ids[0])

	makeRoom := storetest.Fill(t, full.disk)
	eventually(t, "the others know of it", func() bool {
		return slices.ContainsFunc(try(other.Nodes(t.Context())).in(t), func(n client.Node) bool {
			return n.Name == full.name && n.Trouble.Kind == client.TroubleDiskFull
		})
	})
	for i := 1; i <= 3; i++ {
		ids = append(ids, other.submit(workloadGoal(i)))
	}
	for i, id := range ids {
		f.awaitAchieved(id)
		journal := other.journal(id)
		if writer, _ := f.writer(eventsOfType(journal, events.TypeGoalAchieved)[0]); writer == full {
			t.Errorf("goal %d was finished on the full node", i)
		}
		auditWorkload(other, journal, f.ledger.effects())
	}

	makeRoom()
	full.awaitHealth()
	equal(t, "the reports of damage", try(full.Verify(t.Context(), client.Verify{})).in(t).Damaged, []client.Damage{})
}
