package batches_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/store"
	"harness-node/internal/util/must"
	"harness-node/providers/registry"
)

func start(t *testing.T, places int) *nodetest.Lab {
	t.Parallel()
	return startAnother(t, places)
}

func startAnother(t *testing.T, places int) *nodetest.Lab {
	l := nodetest.New(t, nodetest.Obey)
	l.Config.MaxActiveSessions = places
	l.Config.Models = map[string]registry.ModelConfig{l.Config.Model: {Price: &registry.PriceConfig{Input: new(1.0), Output: new(1.0)}}}
	return l.Start()
}

func goal(id, condition string, after ...string) client.Submission {
	return client.Submission{ID: id, Goal: events.Goal{Condition: condition}, After: after}
}

func many(n int) (goals []client.Submission) {
	for range n {
		goals = append(goals, goal("", "easy"))
	}
	return goals
}

func await(l *nodetest.Lab, id string, want client.BatchStatus) client.Batch {
	l.Helper()
	batch := must.Get(l.WaitBatch(l.Ctx, id))
	if batch.Status != want {
		l.Fatalf("the batch is %+v, not %s", batch, want)
	}
	return batch
}

func TestABatchSentAgainAddsOnlyWhatIsNew(t *testing.T) {
	l := start(t, 4)
	asked := client.NewBatch{ID: "night", Goals: append(many(2), goal("a", "easy")), Labels: map[string]string{"team": "web"}}
	first := must.Get(l.SubmitBatch(l.Ctx, asked))
	asked.Goals = append(asked.Goals, goal("b", "easy", "a"))
	for i, reply := range must.Get(l.SubmitBatch(l.Ctx, asked)).Goals {
		if reply.Created != (i == 3) || i < 3 && reply.SessionID != first.Goals[i].SessionID {
			t.Errorf("goal %d: %+v", i, reply)
		}
	}
	asked.Goals[2].Check = "true"
	asked.Goals = append(asked.Goals, goal("c", "easy"))
	l.Refused(nodetest.ErrOf(l.SubmitBatch(l.Ctx, asked)), http.StatusConflict, "goals[2]: id: it was submitted before with different terms")
	if !must.Get(l.Submit(l.Ctx, goal("a", "another"))).Created {
		t.Error("an id outside the batch was taken for the one inside")
	}

	batch, sum := await(l, "night", client.BatchDone), 0.0
	for _, s := range nodetest.All(l.Sessions(l.Ctx, client.Filter{Batch: "night", Labels: asked.Labels})) {
		sum += s.OwnUsage.CostUSD
	}
	totals := must.Get(l.Totals(l.Ctx, client.Filter{Batch: "night"}))
	if batch.ByStatus[events.StatusAchieved] != 4 || totals.Sessions != 4 || sum == 0 || math.Abs(batch.CostUSD-sum)+math.Abs(totals.CostUSD-sum) > 1e-9 {
		t.Errorf("got %+v and %+v, for sessions that cost $%g", batch, totals, sum)
	}
}

func TestABadBatchStoresNothing(t *testing.T) {
	l := start(t, 4)
	for words, body := range map[string]string{
		"goals: must not be empty":                     `{"id":"b"}`,
		"id: must be":                                  `{"id":"a/b","goals":[{"condition":"x"}]}`,
		"max_cost_usd: must be above 0":                `{"max_cost_usd":0,"goals":[{"condition":"x"}]}`,
		"max_concurrent: must not be negative":         `{"max_concurrent":-1,"goals":[{"condition":"x"}]}`,
		"goals[1]: condition":                          `{"goals":[{"condition":"x"},{}]}`,
		"is also that of goals[0]":                     `{"goals":[{"id":"a","condition":"x"},{"id":"a","condition":"x"}]}`,
		"goals[0]: after: the batch has no goal":       `{"goals":[{"condition":"x","after":["a"]}]}`,
		"wait for each other: a, b, a":                 `{"goals":[{"id":"a","condition":"x","after":["b"]},{"id":"b","condition":"x","after":["a"]}]}`,
		"goals[0]: max_cost_usd: test/free has no kno": `{"max_cost_usd":1,"goals":[{"condition":"x","model":"test/free"}]}`,
	} {
		if status, reply := l.Raw(http.MethodPost, "/batch", body); status != http.StatusBadRequest || !strings.Contains(reply, words) {
			t.Errorf("%s gave %d %s", body, status, reply)
		}
	}
	l.Refused(nodetest.ErrOf(l.Submit(l.Ctx, goal("a", "x", "nobody"))), http.StatusBadRequest, `no goal with the id "nobody"`)
	l.Refused(nodetest.ErrOf(l.Submit(l.Ctx, goal("a", "x", "a"))), http.StatusBadRequest, "after itself")
	l.Refused(nodetest.ErrOf(l.PauseBatch(l.Ctx, "b")), http.StatusNotFound, "no batch")
	if len(nodetest.All(l.Batches(l.Ctx))) > 0 || must.Get(l.Stats(l.Ctx)).Sessions > 0 {
		t.Error("something was stored")
	}
}

func TestABatchAtItsCapStaysThereThroughARestartAndABackup(t *testing.T) {
	l := start(t, 100)
	const limit = 0.04
	must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: many(40), BatchLimits: client.BatchLimits{MaxCostUSD: limit}}))
	spent := await(l, "night", client.BatchPaused).CostUSD
	if spent < 0.8*limit || spent > 1.1*limit {
		t.Errorf("it paused at $%g", spent)
	}
	l.Restart()
	l.Refused(nodetest.ErrOf(l.ResumeBatch(l.Ctx, "night", client.BatchLimits{})), http.StatusConflict, "raise it")

	other := startAnother(t, 100)
	must.Get(other.Import(l.Ctx, bytes.NewReader(must.Get(io.ReadAll(must.Get(l.Backup(l.Ctx)))))))
	if batch := await(other, "night", client.BatchPaused); math.Abs(batch.CostUSD-spent) > 1e-9 {
		t.Errorf("restored, it is %+v", batch)
	}
	must.Get(other.ResumeBatch(l.Ctx, "night", client.BatchLimits{MaxCostUSD: 10}))
	if batch := await(other, "night", client.BatchDone); batch.ByStatus[events.StatusAchieved] != 40 {
		t.Errorf("in the end it is %+v", batch)
	}
}

func TestQueuedGoalsCanBeReadAbortedAndDeleted(t *testing.T) {
	l := start(t, 1)
	busy := must.Get(l.Submit(l.Ctx, goal("busy", "HANG"))).SessionID
	l.AwaitStatus(busy, events.StatusRunning)
	idle := l.NewSession()
	if status := must.Get(l.Prompt(l.Ctx, idle, client.Text("hi"))).Status; status != events.StatusQueued {
		t.Errorf("a prompt to a full node is %s", status)
	}
	goals := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "b", Goals: []client.Submission{
		goal("aborted", "easy"), goal("deleted", "easy"), goal("kept", "easy"), goal("next", "easy", "aborted"),
	}})).Goals
	l.OK(l.Abort(l.Ctx, goals[0].SessionID))
	l.OK(l.Delete(l.Ctx, goals[1].SessionID))
	waitsFor := func(i int, reason events.WaitReason, words string) {
		t.Helper()
		must.Eventually(t, fmt.Sprint("goal ", i, " waits for ", words), func() bool {
			w := must.Get(l.Session(l.Ctx, goals[i].SessionID)).Waiting
			return w != nil && w.For == reason && strings.Contains(w.Detail, words)
		})
	}
	waitsFor(2, events.WaitRoom, "max_active_sessions")
	waitsFor(3, events.WaitGoal, "which is paused")

	must.Get(l.PauseBatch(l.Ctx, "b"))
	l.OK(l.Abort(l.Ctx, busy))
	l.AwaitAnswer(idle)
	waitsFor(2, events.WaitBatch, "batch b is paused")
	must.Get(l.ResumeBatch(l.Ctx, "b", client.BatchLimits{}))
	l.AwaitEvent(goals[2].SessionID, events.TypeGoalAchieved)
	if reason := await(l, "b", client.BatchPaused).Reason; !strings.Contains(reason, "come after goals that are paused") {
		t.Errorf("it is paused because %s", reason)
	}
	must.Get(l.ResumeGoal(l.Ctx, goals[0].SessionID, events.Limits{}))
	l.AwaitStatus(goals[3].SessionID, events.StatusAchieved)

	l.OK(l.DeleteBatch(l.Ctx, "b"))
	l.Refused(nodetest.ErrOf(l.Batch(l.Ctx, "b")), http.StatusNotFound, "no batch")
	if left := must.Get(l.Stats(l.Ctx)).Sessions; left != 2 {
		t.Errorf("%d sessions are left", left)
	}
}

func repository(l *nodetest.Lab) string {
	dir := l.Folder("a.txt", "a\n")
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first && git update-server-info")
	git.Dir = dir
	l.OK(git.Run())
	return dir
}

func TestAGoalStartsFromTheWorkOfThoseThatItComesAfter(t *testing.T) {
	l := start(t, 4)
	repo := repository(l)
	runs := func(id, command string, after ...string) client.Submission {
		s := goal(id, fmt.Sprintf("TOOL bash {\"command\":%q}\n", command), after...)
		s.Repo = repo
		return s
	}
	goals := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "b", Goals: []client.Submission{
		runs("all", "cat root left right far", "left", "far"),
		runs("root", "echo 1 > root"), runs("left", "echo 2 > left; echo found-it", "root"), runs("right", "echo 3 > right", "root"), runs("far", "echo 4 > far", "right"),
		runs("rival", "echo 5 > left", "root"), runs("torn", "true", "left", "rival"),
	}})).Goals
	await(l, "b", client.BatchDone)
	history := must.Get(l.Messages(l.Ctx, goals[0].SessionID, false))
	if first, last := history[0].Text(), history[len(history)-1].Text(); !strings.Contains(first, "found-it") || !strings.Contains(last, "1\n2\n3\n4") {
		t.Errorf("it was told %q, and answered %q", first, last)
	}
	if diff := must.Get(io.ReadAll(must.Get(l.Diff(l.Ctx, goals[0].SessionID)))); len(diff) > 0 {
		t.Errorf("its diff holds the work of others: %s", diff)
	}
	if torn := must.Get(l.Session(l.Ctx, goals[6].SessionID)).Goal; !strings.Contains(torn.PauseDetail, "rival conflict") {
		t.Errorf("the goal after two rivals is %+v", torn)
	}
}

func TestABusyGitServerIsWaitedOutAndAWrongPasswordIsNot(t *testing.T) {
	l := start(t, 4)
	var busy atomic.Bool
	busy.Store(true)
	files := http.FileServer(http.Dir(repository(l)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); busy.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	with := func(password string) client.NewBatch {
		s := goal("a", "easy")
		s.Repo = strings.Replace(server.URL, "//", "//me:"+password+"@", 1) + "/.git"
		return client.NewBatch{ID: "b", Goals: []client.Submission{s}}
	}
	id := must.Get(l.SubmitBatch(l.Ctx, with("hunter1"))).Goals[0].SessionID
	if stalled := l.AwaitEvent(id, events.TypeSessionStalled).Body.(*events.SessionStalled); !strings.Contains(stalled.Error, "503") {
		t.Errorf("it stalled on %q", stalled.Error)
	}
	busy.Store(false)
	if detail := l.AwaitStatus(id, events.StatusPaused).Goal.PauseDetail; !strings.Contains(detail, "Authentication failed") {
		t.Errorf("it paused on %q", detail)
	}
	must.Get(l.SubmitBatch(l.Ctx, with("hunter2")))

	other := startAnother(t, 4)
	must.Get(other.Import(l.Ctx, bytes.NewReader(must.Get(io.ReadAll(must.Get(l.Backup(l.Ctx)))))))
	must.Get(other.ResumeBatch(l.Ctx, "b", client.BatchLimits{}))
	other.AwaitStatus(id, events.StatusAchieved, events.StatusPaused)
	if _, stored := other.Raw(http.MethodGet, "/event?follow=false", ""); strings.Contains(stored, "hunter") {
		t.Error("an event holds the password")
	}
	must.Eventually(t, "the login is deleted", func() bool {
		return nodetest.ErrOf(other.Node.Sessions.Store.GetObject(l.Ctx, id, store.LoginObject)) != nil
	})
}

func TestAKeyCannotBeUsedForOtherTerms(t *testing.T) {
	l := start(t, 4)
	keyed := client.WithKey(l.Ctx, "k")
	id := must.Get(l.Create(keyed, client.NewSession{})).ID
	must.Get(l.Create(keyed, client.NewSession{}))
	l.Refused(nodetest.ErrOf(l.Create(keyed, client.NewSession{Workdir: l.Folder()})), http.StatusConflict, "different request")
	must.Get(l.Submit(keyed, goal("", "easy")))
	must.Get(l.Submit(keyed, goal("", "easy")))
	l.Refused(nodetest.ErrOf(l.Submit(keyed, goal("", "hard"))), http.StatusConflict, "different terms")
	l.Turn(id, "hi")
	fork := must.Get(l.Fork(keyed, id, client.Fork{}))
	must.Get(l.Fork(keyed, id, client.Fork{}))
	l.Refused(nodetest.ErrOf(l.Fork(keyed, id, client.Fork{Seq: 1})), http.StatusConflict, "different request")
	if fork.Usage.Total() == 0 || fork.OwnUsage.Total() > 0 {
		t.Errorf("a new fork shows %+v as its own", fork.OwnUsage)
	}
}
