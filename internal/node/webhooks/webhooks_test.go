package webhooks_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/providers/registry"
)

const secret = "whsec_dGhpcyBpcyBhIHNlY3JldCBmb3IgdGhlIHRlc3RzIG9ubHk="

// receiver keeps a line for each notice that it has accepted: its type, and its goal's condition or its batch.
type receiver struct {
	*testing.T
	webhooks.Config
	mu       sync.Mutex
	refuse   map[string]int
	accepted []string
	attempts map[string][]string
}

func newReceiver(t *testing.T, types ...string) *receiver {
	t.Setenv("HOOK", secret)
	r := &receiver{T: t, attempts: map[string][]string{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.Config = webhooks.Config{URL: server.URL, SecretEnv: "HOOK", Events: types}
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body := must.Get(io.ReadAll(req.Body))
	var notice client.Notice
	must.Get(0, json.Unmarshal(body, &notice))
	if err := must.Get(standardwebhooks.NewWebhook(secret)).Verify(body, req.Header); err != nil {
		r.Error(err)
	}
	line := string(notice.Type) + " "
	if batch := notice.Data.Batch; batch != nil {
		line += batch.ID
	} else {
		line += notice.Data.Session.Goal.Condition
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts[line] = append(r.attempts[line], req.Header.Get("Webhook-Id"))
	if status := r.refuse[line]; status != 0 {
		w.WriteHeader(status)
	} else {
		r.accepted = append(r.accepted, line)
	}
}

func (r *receiver) answer(statuses map[string]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = statuses
}

func (r *receiver) await(what string, done func() bool) {
	r.Helper()
	must.Eventually(r.T, what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return done()
	})
}

// expect waits for the last of the lines, and then wants no others.
func (r *receiver) expect(lines ...string) {
	r.Helper()
	var got []string
	r.await("the last notice", func() bool { got = slices.Clone(r.accepted); return slices.Contains(got, lines[len(lines)-1]) })
	if !slices.Equal(got, lines) {
		r.Fatalf("got %q, want %q", got, lines)
	}
}

func newLab(t *testing.T, hooks ...webhooks.Config) *nodetest.Lab {
	l := nodetest.New(t, nodetest.Obey)
	l.Options.Webhooks, l.Config.Webhooks = true, hooks
	return l.Start()
}

func TestANoticeOutlastsAnOutageAndARestartAndHoldsUpNoOtherWebhook(t *testing.T) {
	down, up := newReceiver(t, "goal.achieved"), newReceiver(t, "goal.achieved")
	down.answer(map[string]int{"goal.achieved one": 503})
	l := newLab(t, down.Config, up.Config)
	l.Pursue("one")
	up.expect("goal.achieved one")
	down.await("an attempt", func() bool { return len(down.attempts) > 0 })
	l.Stop()
	down.answer(nil)
	l.Start()
	down.expect("goal.achieved one")
	l.Pursue("two")
	up.expect("goal.achieved one", "goal.achieved two")
	down.await("every attempt has the same ID", func() bool { return len(slices.Compact(down.attempts["goal.achieved one"])) == 1 })
}

func TestARestartDoesNotRepeatANoticeWhoseAnswerIsOnItsWay(t *testing.T) {
	r := newReceiver(t, "goal.achieved")
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.ServeHTTP(w, req)
		select {
		case <-req.Context().Done():
		case <-time.After(300 * time.Millisecond):
		}
	}))
	t.Cleanup(slow.Close)
	r.URL = slow.URL
	l := newLab(t, r.Config)
	l.Pursue("one")
	r.expect("goal.achieved one")
	l.Restart()
	l.Pursue("two")
	r.expect("goal.achieved one", "goal.achieved two")
}

func TestARefusedNoticeHoldsUpNoOtherAndIsNotLost(t *testing.T) {
	r := newReceiver(t, "goal.achieved")
	r.answer(map[string]int{"goal.achieved odd": 400})
	l := newLab(t, r.Config)
	l.Pursue("odd")
	r.await("an attempt", func() bool { return len(r.attempts) > 0 })
	l.Pursue("plain")
	r.expect("goal.achieved plain")
	r.answer(nil)
	r.expect("goal.achieved plain", "goal.achieved odd")
}

func TestCopiedHistorySendsNothingAndABatchEndsOnce(t *testing.T) {
	elsewhere := newLab(t)
	batch := func(l *nodetest.Lab, id string) string {
		made := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: id, Goals: []client.Submission{{Goal: events.Goal{Condition: id}}}}))
		must.Get(l.WaitBatch(l.Ctx, id))
		return made.Goals[0].SessionID
	}
	imported := batch(elsewhere, "old")
	download := must.Get(elsewhere.Backup(elsewhere.Ctx))
	defer download.Close()
	backup := must.Get(io.ReadAll(download))

	r := newReceiver(t, "goal.achieved", "batch.*")
	l := newLab(t, r.Config)
	must.Get(l.Import(l.Ctx, bytes.NewReader(backup)))
	must.Get(l.Fork(l.Ctx, imported, client.Fork{}))
	batch(l, "new")
	r.expect("goal.achieved new", "batch.done new")
	batch(l, "last")
	r.expect("goal.achieved new", "batch.done new", "goal.achieved last", "batch.done last")
}

func TestABatchThatPausesTellsOfItEachTime(t *testing.T) {
	r := newReceiver(t, "batch.*")
	l := nodetest.New(t, nodetest.Obey)
	l.Options.Webhooks, l.Config.Webhooks = true, []webhooks.Config{r.Config}
	l.Config.Models = map[string]registry.ModelConfig{l.Config.Model: {Price: &registry.PriceConfig{Input: new(1.0), Output: new(1.0)}}}
	l.Start()
	goals := []client.Submission{{Goal: events.Goal{Condition: `TOOL wait {"signal":"go"}`}}}
	id := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: goals, BatchLimits: client.BatchLimits{MaxCostUSD: 1e-6}})).Goals[0].SessionID
	r.expect("batch.paused night")
	l.Restart()
	must.Get(l.ResumeBatch(l.Ctx, "night", client.BatchLimits{MaxCostUSD: 10}))
	l.AwaitEvent(id, events.TypeWaitStarted)
	must.Eventually(t, "the webhook has seen the batch run", func() bool {
		table := must.Get(journal.OpenTable[webhooks.Progress](l.Ctx, l.Node.Sessions.Store.Journal, "webhooks"))
		return slices.Collect(maps.Values(table.All()))[0].Batches["night"] == client.BatchRunning
	})
	must.Get(l.PauseBatch(l.Ctx, "night"))
	r.await("a second pause, with an ID of its own", func() bool { return len(slices.Compact(slices.Clone(r.attempts["batch.paused night"]))) == 2 })
}

func TestCommandsNeitherReadNorShowASecret(t *testing.T) {
	const inFile = "YW5vdGhlciBzZWNyZXQsIHdoaWNoIGxpZXMgaW4gYSBmaWxl"
	l := nodetest.New(t, nodetest.Obey)
	if l.Config.Sandbox.Mode = sandbox.Strongest(); l.Config.Sandbox.Mode != sandbox.ModeOn {
		t.Skip("this machine has no sandbox that hides a file")
	}
	byVariable, byFile := newReceiver(t, "batch.*").Config, newReceiver(t, "batch.*").Config
	dir, keys := l.Folder("copies", secret+"\n"+inFile+"\n"), l.Folder("hook.secret", inFile)
	byFile.SecretEnv, byFile.SecretFile = "", filepath.Join(keys, "hook.secret")
	l.Config.Sandbox.Read = []string{keys}
	l.Options.Webhooks, l.Config.Webhooks = true, []webhooks.Config{byVariable, byFile}
	id := must.Get(l.Start().Create(l.Ctx, client.NewSession{Workdir: dir})).ID
	l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{Workdir: keys})), http.StatusBadRequest, "the secret in hook.secret")
	got := l.Turn(id, `TOOL bash {"command":"cat copies; echo variable ${#HOOK}; echo file $(cat `+byFile.SecretFile+` | wc -c)"}`)
	if strings.Contains(got, inFile) || strings.Contains(got, strings.TrimPrefix(secret, "whsec_")) || !strings.Contains(got, "variable 0") || !strings.Contains(got, "file 0") {
		t.Errorf("the model saw %q", got)
	}
}

func TestBadWebhooksAreRefusedByName(t *testing.T) {
	t.Setenv("SHORT", "c2hvcnQ=")
	good := []string{"goal.*"}
	for want, c := range map[string]webhooks.Config{
		"webhooks[0].url":               {URL: "example.com/hook", SecretEnv: "SHORT", Events: good},
		"secret_env or secret_file":     {URL: "http://example.com", Events: good},
		`events: "goal.done"`:           {URL: "http://example.com", SecretEnv: "SHORT", Events: []string{"goal.done"}},
		"events: must name":             {URL: "http://example.com", SecretEnv: "SHORT"},
		"webhooks[0].secret_env: SHORT": {URL: "http://example.com", SecretEnv: "SHORT", Events: good},
		"webhooks[0].secret_file":       {URL: "http://example.com", SecretFile: "/nowhere", Events: good},
	} {
		err := webhooks.Validate([]webhooks.Config{c})
		if err == nil {
			_, err = webhooks.Open([]webhooks.Config{c}, nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
