package sessions_test

import (
	"net/http"
	"slices"
	"testing"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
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

func TestASubGoalThatItsParentTakesForDeletedDoesNotGoOn(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	parent := must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: `TOOL delegate {"goals":[{"condition":"\u0048ANG"}]}`}})).SessionID
	child := l.AwaitEvent(parent, events.TypeChildrenPlanned).Body.(*events.ChildrenPlanned).Children[0].SessionID
	must.Eventually(t, "the sub-goal is at work", func() bool {
		found, err := l.Session(l.Ctx, child) // it may not exist yet
		return err == nil && found.Status() == events.StatusRunning
	})
	must.Do(sessions.ReleaseParent(l.Node.Sessions, l.Ctx, child))
	l.AwaitEvent(parent, events.TypeChildReported)
	if !slices.ContainsFunc(nodetest.All(l.Node.Sessions.Store.Events(l.Ctx, child, 0)), func(e events.Event) bool { return e.Body.Type() == events.TypeStopRequested }) {
		t.Error("a crash now would leave the sub-goal spending")
	}
	must.Do(l.Node.Sessions.Delete(l.Ctx, request.Target{ID: child}))
}

func TestAGoalThatIsSubmittedAgainCannotCloseACycle(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	goal := func(id string, after ...string) client.Submission {
		return client.Submission{ID: id, Goal: events.Goal{Condition: `TOOL wait {"signal":"never"}`}, After: after}
	}
	alone := func(s client.Submission) (client.Submitted, error) { return l.Submit(l.Ctx, s) }
	inBatch := func(s client.Submission) (client.Submitted, error) {
		batch, err := l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{s}})
		return append(batch.Goals, client.Submitted{})[0], err
	}
	for _, submit := range []func(client.Submission) (client.Submitted, error){alone, inBatch} {
		a, b := must.Get(submit(goal("a"))), must.Get(submit(goal("b", "a")))
		must.Get(submit(goal("c", "b")))
		must.Do(l.Node.Sessions.Delete(l.Ctx, request.Target{ID: a.SessionID}))
		l.AwaitStatus(b.SessionID, events.StatusPaused)
		l.Refused(nodetest.ErrOf(submit(goal("a", "c"))), http.StatusBadRequest, "would wait for itself")
		must.Get(submit(goal("d", "c", "b")))
		must.Get(submit(goal("a")))
	}
}
