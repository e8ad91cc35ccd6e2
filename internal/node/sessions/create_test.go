package sessions_test

import (
	"net/http"
	"os/exec"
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

func TestASubmissionThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	l, id := nodetest.New(t, nodetest.Obey).Start(), events.SessionIDFor("k")
	// An earlier version stored the session first, and then its goal.
	must.Get(l.Node.Sessions.Send(l.Ctx, request.Target{ID: id}, session.Create{Setup: events.SessionCreated{Model: l.Config.Model}}))
	l.Restart()

	got := must.Get(l.Node.Sessions.Submit(l.Ctx, request.Target{Key: "k"}, client.Submission{Goal: events.Goal{Condition: "easy"}}))
	if got.SessionID != id {
		t.Errorf("got %+v", got)
	}
	l.AwaitStatus(id, events.StatusAchieved)
	l.Refused(nodetest.ErrOf(l.Submit(l.Ctx, client.Submission{ID: "k", Goal: events.Goal{Condition: "easy", Check: "true"}})), http.StatusConflict, "different terms")
	must.Get(l.Submit(l.Ctx, client.Submission{ID: "k", Goal: events.Goal{Condition: "easy"}}))
}

func TestARefusedTwinLeavesTheSessionOfItsID(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	repo := l.Folder(".harness.json", "{")
	git := exec.Command("sh", "-c", "git init && git add . && git -c user.name=a -c user.email=a@example.com commit -m first")
	git.Dir = repo
	must.Do(git.Run())
	ctx, n := l.Ctx, l.Node
	id := l.NewSession()
	must.Do(n.Sessions.Workspaces.Remove(id))

	// This is another node, which found no session before it began to clone.
	if _, err := sessions.CreateWithID(n.Sessions, ctx, id, client.NewSession{Repo: repo}); !refusal.Is(err, refusal.Invalid) {
		t.Fatalf("got %v", err)
	}
	if _, err := n.Sessions.Get(ctx, id); err != nil {
		t.Error(err)
	}
}
