//go:build linux

package integration

import (
	"context"
	"net/http"
	"testing"

	"harness-node/client"
	"harness-node/events"
)

func TestWithoutAQuorumNothingIsAcknowledged(t *testing.T) {
	slow(t)
	f := newFleet(t, embedded, 3, chat).restoreNodes()
	n := f.nodes[0]
	id := n.create()
	n.converse(id, "before")
	calls := f.model.Stats().Answered
	for _, other := range f.without(n) {
		other.kill()
	}

	send := func(ctx context.Context, n *node) error {
		_, err := n.Prompt(client.WithKey(ctx, "again"), id, client.Text("during"))
		return err
	}
	wantError(t, send(t.Context(), n), http.StatusServiceUnavailable, "")
	equal(t, "model calls", f.model.Stats().Answered, calls)

	f.restoreNodes().retryAcrossNodes(t.Context(), 0, send)
	n.reaches(id, events.StatusIdle)
	equal(t, "the prompts", prompts(n.journal(id)), []string{"before", "during"})
}

func TestALoneNodesBackupGoesOnInACluster(t *testing.T) {
	slow(t)
	work := inOrder(bash("echo alone > note"), call("wait", settings{"signal": "moved"}), bash("echo together >> note"))
	old := newFleet(t, lone, 1, work).start().nodes[0]
	id := old.submit(goal("Move house"))
	old.reaches(id, events.StatusWaiting)
	history := old.history(id)
	backup := try(old.Backup(t.Context())).in(t)
	defer backup.Close()

	f := newFleet(t, embedded, 3, work).restoreNodes()
	equal(t, "restored", try(f.nodes[0].Import(t.Context(), backup)).in(t).Sessions, []string{id})
	f.nodes[0].drain()
	n := f.nodes[1]
	sameJSON(t, "the history", n.history(id), history)
	try(n.Signal(t.Context(), id, client.Signal{Name: "moved"})).in(t)
	n.reaches(id, events.StatusAchieved)
	equal(t, "the file", f.nodes[2].file(id, "note"), "alone\ntogether\n")
}
