package node

import (
	"testing"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
)

func TestADeletionThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	parent, child := pursue(ctx, n, "", "easy").SessionID, events.NewSessionID()
	setup := events.SessionCreated{Model: n.config.Model, Lineage: events.Lineage{Parent: parent}}
	must.Get(n.Sessions.Send(ctx, request.Target{ID: child}, session.Create{Setup: setup}))
	must.Do(n.Sessions.Remove(ctx, parent))

	if err := n.Sessions.Delete(ctx, request.Target{ID: parent}); err != nil || !n.store.Gone(ctx, child) {
		t.Errorf("the sub-goal is gone: %v, with %v", n.store.Gone(ctx, child), err)
	}
	other := pursue(ctx, n, "", "easy").SessionID
	for _, id := range []string{parent, ""} {
		if err := n.Sessions.Delete(ctx, request.Target{ID: id}); !refusal.Is(err, refusal.NotFound) || n.store.Gone(ctx, other) {
			t.Errorf("deleting %q: %v", id, err)
		}
	}
}
