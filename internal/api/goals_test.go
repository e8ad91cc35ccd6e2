package api_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/approval"
	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestASubmissionRunsOnceHoweverOftenItIsSent(t *testing.T) {
	l := newLab(t)
	submission := client.Submission{ID: "ticket 7.*", Goal: events.Goal{
		Condition: "Make the proof.\nTOOL write_file {\"path\":\"proof\",\"content\":\"x\"}\n", Check: "test -f proof",
	}}
	id := events.SessionIDFor(submission.ID)
	var created atomic.Int32
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			if got := must.Get(l.Submit(l.Ctx, submission)); got.SessionID != id {
				t.Errorf("got %+v", got)
			} else if got.Created {
				created.Add(1)
			}
		})
	}
	senders.Wait()
	if end := must.Get(l.Wait(l.Ctx, id, client.UntilGoalDone)); created.Load() != 1 || !end.Goal.Achieved || !end.Goal.Checked {
		t.Fatalf("created %d times, ending %+v", created.Load(), end.Goal)
	}
	l.OK(l.ClearGoal(l.Ctx, id))
	l.Restart()
	if again := must.Get(l.Submit(l.Ctx, submission)); again.Created || must.Get(l.Session(l.Ctx, id)).Goal != nil {
		t.Error("a cleared goal was started again")
	}
	for _, update := range nodetest.All(l.Follow(l.Ctx, client.Stream{Session: id, StoredOnly: true})) {
		if err := conforms(eventSchema, update.JSON); err != nil {
			t.Errorf("%v in %s", err, update.JSON)
		}
	}
}

func TestAGoalIsPausedResumedAbortedAndCleared(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	must.Get(l.SetGoal(l.Ctx, id, events.Goal{Condition: "HANG"}))
	must.Get(l.PauseGoal(l.Ctx, id))
	if end := must.Get(l.Wait(l.Ctx, id, client.UntilGoalDone)); !end.Goal.Paused {
		t.Fatalf("after a pause: %+v", end.Goal)
	}
	if resumed := must.Get(l.ResumeGoal(l.Ctx, id, events.Limits{MaxTurns: 7})); resumed.Status != events.StatusRunning {
		t.Errorf("after resuming: %+v", resumed)
	}
	l.OK(l.Abort(l.Ctx, id))
	if end := must.Get(l.Wait(l.Ctx, id, client.UntilIdle)); end.Goal.PauseReason != events.PauseAborted || end.Goal.MaxTurns != 7 {
		t.Errorf("after an abort: %+v", end.Goal)
	}
	l.OK(l.ClearGoal(l.Ctx, id))
	if end := must.Get(l.Wait(l.Ctx, id, client.UntilGoalDone)); end.Goal != nil {
		t.Errorf("after clearing: %+v", end.Goal)
	}
}

func TestASignalEndsAWait(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	must.Get(l.Prompt(l.Ctx, id, client.Text(`TOOL wait {"signal":"ci"}`)))
	l.AwaitEvent(id, events.TypeWaitStarted)
	must.Get(l.Signal(l.Ctx, id, client.Signal{Name: "ci", Text: "all green"}))
	if said := l.AwaitAnswer(id); !strings.Contains(said, "all green") {
		t.Errorf("the model said %q", said)
	}
}

func TestAnApprovalOutlastsARestartAndIsAnsweredOnce(t *testing.T) {
	l := newLab(t, func(c *config.Config) { c.Approvals = []approval.Rule{{Tool: "bash"}} })
	id := l.NewSession()
	must.Get(l.Prompt(l.Ctx, id, client.Text(`TOOL bash {"command":"echo ran"}`)))
	l.AwaitEvent(id, events.TypeApprovalRequested)
	l.Restart()
	pending := nodetest.All(l.Approvals(l.Ctx))
	if len(pending) != 1 || pending[0].SessionID != id || pending[0].Tool != "bash" {
		t.Fatalf("got %+v", pending)
	}
	approve := client.Decision{Decision: events.DecisionApproved}
	must.Get(l.Decide(l.Ctx, pending[0].ID, approve))
	l.Refused(nodetest.ErrOf(l.Decide(l.Ctx, pending[0].ID, approve)), http.StatusConflict, "not pending")
	if said := l.AwaitAnswer(id); !strings.Contains(said, "ran") || len(nodetest.All(l.Approvals(l.Ctx))) != 0 {
		t.Errorf("the model said %q", said)
	}
}
