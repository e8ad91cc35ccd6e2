//go:build unix

package data

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestTheModelKnowsWhereItIsAndNoSecret(t *testing.T) {
	const nodeKey, projectKey = "made-up-9f3k2m8q7w1z", "made-up-4h7d0s5v2b6n"
	t.Setenv("SOME_API_KEY", nodeKey)
	var last sync.Map // the latest request, by the role of its session
	l := newLab(t, func(r request) reply {
		if body := string(r.Body); strings.Contains(body, nodeKey) || strings.Contains(body, projectKey) {
			t.Errorf("a secret went to the provider: %s", body)
		}
		switch {
		case asked(r, "Look around"):
			last.Store("child", r)
			return inOrder(bash("cat .env notes"))(r)
		case strings.Contains(string(r.Body), "was forked"):
			last.Store("fork", r)
			return inOrder(done, done, done, bash("true"))(r)
		}
		last.Store("parent", r)
		return inOrder(bash("cat .env notes"), delegate("Look around"), waitForSignal)(r)
	})
	dir := l.Folder(".env", "PAYMENTS_KEY="+projectKey+"\n", "notes", nodeKey)
	id := l.submit(checked("Work.", "cat .env notes"), dir)
	must.Eventually(l, "the parent has its report", func() bool { r, _ := last.Load("parent"); return r != nil && step(r.(request)) == 2 })
	l.reaches(id, events.StatusWaiting)
	fork := must.Get(l.Fork(t.Context(), id, client.Fork{}))
	must.Get(l.Wait(l.Ctx, fork.ID, client.UntilIdle))

	of := func(role string) request { r, _ := last.Load(role); return r.(request) }
	parent, child := of("parent").System, of("child").System
	if !strings.HasSuffix(parent, fmt.Sprintf("Workspace: %q", dir)) || strings.Contains(child, dir) || strings.Count(child, "Workspace: ") != 1 {
		t.Errorf("the parent was told:\n%s\nand the child:\n%s", parent, child)
	}
	equal(t, "the fork's system prompt", of("fork").System, parent)
	equal(t, "the times that the fork is told of its move", strings.Count(string(of("fork").Body), "was forked"), 1)
	for _, e := range l.journal(fork.ID) {
		if stored := string(must.Get(json.Marshal(e))); strings.Contains(stored, nodeKey) || strings.Contains(stored, projectKey) {
			t.Errorf("a secret is in the journal: %s", stored)
		}
	}
}
