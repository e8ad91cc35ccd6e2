//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"harness-node/events"
)

func TestAGoalThatIsDeletedAndSubmittedAgainStartsWithNoFiles(t *testing.T) {
	t.Parallel()
	f := newFleet(t, external, 2, inOrder(bash("[ -e note ] && "+record("leftover")+"; echo old > note"))).start()
	again := goal("Leave a note")
	again.ID = "nightly"
	for range 2 {
		id := f.nodes[0].submit(again)
		f.nodes[0].reaches(id, events.StatusAchieved)
		owner, other := f.owner(id)
		ok(t, other.Delete(t.Context(), id))
		if _, err := os.Stat(filepath.Join(owner.dir, "workspaces", id)); err == nil {
			t.Errorf("node %s still has the workspace", owner.name)
		}
	}
	equal(t, "leftovers", len(f.ledger.effects()["leftover"]), 0)
}

func TestNodesThatStopTogetherKeepTheirQuorumUntilTheLastToolEnds(t *testing.T) {
	slow(t)
	f := newFleet(t, embedded, 3, inOrder(longTool))
	id, owner, other := f.startLongTool()
	owner.signal(syscall.SIGTERM)
	eventually(t, "the drain is known", func() bool {
		for _, n := range try(other.Nodes(t.Context())).in(t) {
			if n.Draining {
				return true
			}
		}
		return false
	})
	for _, n := range f.without(owner) {
		n.signal(syscall.SIGTERM)
	}
	time.Sleep(5 * time.Second) // a chance to leave too early
	f.ledger.open()
	for _, n := range f.nodes {
		n.end(0) // a second SIGTERM would cut the drain short
	}

	f.start()
	other.reaches(id, events.StatusAchieved)
	equal(t, "recoveries", len(eventsOfType(other.journal(id), events.TypeSessionRecovered)), 0)
}
