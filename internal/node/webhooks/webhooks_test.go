package webhooks_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/util/must"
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
