package sessions_test

import (
	"testing"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
)

func TestACallersKeyIsNotTakenForTheNodesOwn(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	n := l.Node
	id := l.Pursue("easy")
	if must.Get(n.Sessions.Send(t.Context(), request.Target{ID: id, Key: "submission"}, session.Prompt{InputQueued: events.InputQueued{Parts: client.Text("more").Parts}})).Repeated {
		t.Error("the prompt was dropped as a repeat")
	}
}

func TestAListByStatusIsNeverBehindItsOwnNode(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	n := l.Node
	id := l.Pursue("easy")
	if page := must.Get(n.Sessions.List(t.Context(), client.Filter{Statuses: []events.Status{events.StatusAchieved}}, "")); len(page.Items) != 1 || page.Items[0].ID != id {
		t.Errorf("got %+v", page.Items)
	}
	if stats := must.Get(n.Sessions.Stats(t.Context())); stats.Sessions != 1 || stats.ByStatus[events.StatusAchieved] != 1 {
		t.Errorf("got %+v", stats)
	}
}

func TestADeletionThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	ctx, n := l.Ctx, l.Node
	parent, child := l.Pursue("easy"), events.NewSessionID()
	setup := events.SessionCreated{Model: l.Config.Model, Lineage: events.Lineage{Parent: parent}}
	must.Get(n.Sessions.Send(ctx, request.Target{ID: child}, session.Create{Setup: setup}))
	must.Do(n.Sessions.Remove(ctx, parent))

	if err := n.Sessions.Delete(ctx, request.Target{ID: parent}); err != nil || !n.Sessions.Store.Gone(ctx, child) {
		t.Errorf("the sub-goal is gone: %v, with %v", n.Sessions.Store.Gone(ctx, child), err)
	}
	other := l.Pursue("easy")
	for _, id := range []string{parent, ""} {
		if err := n.Sessions.Delete(ctx, request.Target{ID: id}); !refusal.Is(err, refusal.NotFound) || n.Sessions.Store.Gone(ctx, other) {
			t.Errorf("deleting %q: %v", id, err)
		}
	}
}
