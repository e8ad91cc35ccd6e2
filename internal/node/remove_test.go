package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
)

func TestARefusedTwinLeavesTheSessionOfItsID(t *testing.T) {
	t.Parallel()
	c, repo := testConfig(t), t.TempDir()
	c.WorkdirRoots, c.Sandbox.Mode = []string{repo}, sandbox.ModeOff
	must.Do(os.WriteFile(filepath.Join(repo, ".harness.json"), []byte("{"), 0o600))
	git := exec.Command("sh", "-c", "git init && git add . && git -c user.name=a -c user.email=a@example.com commit -m first")
	git.Dir = repo
	must.Do(git.Run())
	ctx, n := t.Context(), start(t, c)
	id := pursue(ctx, n, "k", "easy").SessionID
	must.Do(n.workspaces.Remove(id))

	// This is another node, which found no session before it began to clone.
	if _, err := n.create(ctx, id, client.NewSession{Repo: repo}); !refusal.Is(err, refusal.Invalid) {
		t.Fatalf("got %v", err)
	}
	if _, err := n.Session(ctx, id); err != nil {
		t.Error(err)
	}
}

func TestADeletionThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	parent, child := pursue(ctx, n, "", "easy").SessionID, events.NewSessionID()
	setup := events.SessionCreated{Model: n.config.Model, Lineage: events.Lineage{Parent: parent}}
	must.Get(n.send(ctx, Target{ID: child}, session.Create{Setup: setup}))
	must.Do(n.remove(ctx, parent))

	if err := n.Delete(ctx, Target{ID: parent}); err != nil || !n.gone(ctx, child) {
		t.Errorf("the sub-goal is gone: %v, with %v", n.gone(ctx, child), err)
	}
	other := pursue(ctx, n, "", "easy").SessionID
	for _, id := range []string{parent, ""} {
		if err := n.Delete(ctx, Target{ID: id}); !refusal.Is(err, refusal.NotFound) || n.gone(ctx, other) {
			t.Errorf("deleting %q: %v", id, err)
		}
	}
}
