//go:build linux

package integration

import (
	"slices"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
)

func TestTheSurvivorsSayWhatIsDown(t *testing.T) {
	slow(t)
	f := newFleet(t, embedded, 3, func(*fleet, request) reply { return reply{Hang: true} })
	f.settings["max_active_sessions"] = 1
	n := f.restoreNodes().nodes[0]
	for range f.nodes {
		n.reaches(n.submit(goal("Take your time")), events.StatusRunning)
	}
	anyNode := func(holds func(client.Node) bool) bool {
		return slices.ContainsFunc(try(n.AllNodes(t.Context())).in(t), holds)
	}

	before := time.Now()
	f.nodes[2].kill()
	eventually(t, "the node is listed as down", func() bool {
		return anyNode(func(n client.Node) bool {
			return n.Name == f.nodes[2].name && n.DownSince.After(before.Add(-2*time.Second))
		})
	})
	eventually(t, "its session waits for room on the full survivors", func() bool {
		stats, _ := n.Stats(t.Context())
		return stats.ByStatus[events.StatusQueued] == 1 && stats.ByStatus[events.StatusRunning] == 2
	})

	f.nodes[1].kill()
	eventually(t, "the last node has no quorum", func() bool {
		return anyNode(func(n client.Node) bool { return n.Trouble.Kind == client.TroubleNoQuorum })
	})
}
