package batches_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

// Goals behind a long backlog are stored packed, which no client may notice.
func TestAGoalBehindALongBacklogIsASessionLikeAnyOther(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	goals := func(n int, condition string) (all []client.Submission) {
		for i := range n {
			all = append(all, client.Submission{ID: fmt.Sprint(i), Goal: events.Goal{Condition: condition}})
		}
		return all
	}
	for batch, size := range map[string]int{"ahead": 1000, "night": 0} {
		must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: batch, Goals: []client.Submission{{Goal: events.Goal{Condition: "easy"}}}}))
		must.Get(l.WaitBatch(l.Ctx, batch))
		must.Get(l.PauseBatch(l.Ctx, batch))
		must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: batch, Goals: goals(size, "never")}))
	}
	night := client.NewBatch{ID: "night", Goals: goals(150, "easy")}
	night.Goals[149].After = []string{"148"}
	stored := must.Get(l.SubmitBatch(l.Ctx, night)).Goals
	if _, all := l.Raw(http.MethodGet, "/event?follow=false", ""); bytes.Contains([]byte(all), []byte(stored[100].SessionID)) {
		t.Fatal("the goals were not packed")
	}
	l.Restart()

	if s := must.Get(l.Session(l.Ctx, stored[100].SessionID)); s.Status() != events.StatusQueued || s.Waiting.For != events.WaitBatch {
		t.Errorf("the session is %+v", s)
	}
	if again := must.Get(l.SubmitBatch(l.Ctx, night)); again.Goals[100].Created || again.ByStatus[events.StatusQueued] != 150 {
		t.Errorf("sent again, the batch is %+v", again.Batch)
	}
	l.Refused(nodetest.ErrOf(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: goals(1, "other")})), http.StatusConflict, "different terms")
	alone := client.Submission{ID: "alone", Goal: events.Goal{Condition: "easy"}}
	first := must.Get(l.Submit(l.Ctx, alone))
	if again := must.Get(l.Submit(l.Ctx, alone)); !first.Created || again.Created {
		t.Errorf("a goal was submitted as %+v, and then as %+v", first, again)
	}
	l.AwaitStatus(first.SessionID, events.StatusAchieved)

	export := must.Get(l.Export(l.Ctx, stored[140].SessionID))
	defer export.Close()
	other := nodetest.New(t, nodetest.Obey).Start()
	must.Get(other.Import(l.Ctx, bytes.NewReader(must.Get(io.ReadAll(export)))))
	other.AwaitStatus(stored[140].SessionID, events.StatusAchieved)

	l.OK(l.Abort(l.Ctx, stored[1].SessionID))
	l.OK(l.Delete(l.Ctx, stored[100].SessionID))
	l.Restart()
	must.Get(l.ResumeBatch(l.Ctx, "night", client.BatchLimits{}))
	if done := must.Get(l.WaitBatch(l.Ctx, "night")).ByStatus; done[events.StatusAchieved] != 149 || done[events.StatusPaused] != 1 {
		t.Errorf("the batch ended with %v", done)
	}
}
