package api_test

import (
	"net/http"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/util/must"
)

func TestEveryRouteButHealthNeedsTheToken(t *testing.T) {
	l := newLab(t)
	for path, operations := range l.document().Paths {
		for method := range operations {
			for _, header := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token + "x", "Basic " + token, token} {
				status, _ := l.Raw(strings.ToUpper(method), strings.Replace(path, "{id}", "x", 1), "", "Authorization", header)
				if (status == http.StatusUnauthorized) == (path == "/health" || path == "/live") {
					t.Errorf("%s %s with %q: %d", method, path, header, status)
				}
			}
		}
	}
	if status, _ := l.Raw(http.MethodGet, "/nowhere", "", "Authorization", ""); status != http.StatusUnauthorized {
		t.Errorf("an unknown route without a token: %d", status)
	}
}

func TestAnUnknownOrMalformedIDIsNotFound(t *testing.T) {
	l := newLab(t)
	bodies := map[string]string{
		"/session/{id}/prompt_async": `{"parts":[{"type":"text","text":"hi"}]}`,
		"/session/{id}/goal":         `{"condition":"x"}`,
		"/session/{id}/signal":       `{"name":"x"}`,
		"/session/{id}/model":        `{"model":"test/other"}`,
		"/approval/{id}":             `{"decision":"approved"}`,
	}
	unknown := events.NewSessionID()
	for _, id := range []string{unknown, unknown + "-c1", "ses_00ff", "*", "%3E", "..", "", "a%2Fb", "%FF"} {
		for path, operations := range l.document().Paths {
			for method := range operations {
				if !strings.Contains(path, "{id}") {
					continue
				}
				status, reply := l.Raw(strings.ToUpper(method), strings.Replace(path, "{id}", id, 1), bodies[path])
				if status != http.StatusNotFound || !strings.HasPrefix(reply, `{"error":`) {
					t.Errorf("%s %s with %q: %d %s", method, path, id, status, reply)
				}
			}
		}
		if status, reply := l.Raw(http.MethodGet, "/event?session=x"+id, ""); status != http.StatusNotFound {
			t.Errorf("following %q: %d %s", id, status, reply)
		}
	}
	if stats := must.Get(l.Stats(l.Ctx)); stats.Sessions != 0 {
		t.Errorf("the requests left %d sessions", stats.Sessions)
	}
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	text := func(s string) string { return `{"parts":[{"type":"text","text":"` + s + `"}]}` }
	blob := func(mediaType, data string) string {
		return `{"parts":[{"type":"blob","media_type":"` + mediaType + `","data":"` + data + `"}]}`
	}
	workdir := func(dir string) string { return `{"workdir":` + events.NewText(dir).JSON() + `}` }
	for _, c := range []struct {
		request, body string
		status        int
		words         string
	}{
		{"GET /nowhere", "", 404, "no route"},
		{"PUT /session", "", 405, "takes POST, GET"},
		{"POST /session", `{"models":"a/b"}`, 400, "models: unknown field"},
		{"POST /session", `{"model":`, 400, "invalid JSON"},
		{"POST /session", `{"model":"worker"}`, 400, "model: "},
		{"POST /session", `{"model":"nobody/x"}`, 400, "unknown provider"},
		{"POST /session", `{"model":"locked/x"}`, 400, "KEY_THAT_IS_NOT_SET"},
		{"POST /session", `{"labels":{"a b":"c"}}`, 400, "labels: "},
		{"POST /session", `{"labels":{"a":"\u001b"}}`, 400, "labels.a: "},
		{"POST /session", `{"labels":{"a":1}}`, 400, "labels.a: must be a string"},
		{"POST /session", workdir(t.TempDir()), 400, "workdir_roots"},
		{"POST /session", workdir(l.Folder(config.ProjectFile, `{"providers":{}}`)), 400, ".harness.json: providers"},
		{"POST /session", workdir(l.Folder(config.ProjectFile, `{"compaction_model":"x"}`)), 400, ".harness.json: compaction_model"},
		{"POST /session", strings.Repeat("[", 100), 400, "levels deep"},
		{"POST /goal", "", 400, "condition: "},
		{"POST /goal", `{"condition":"x","max_turns":-1}`, 400, "max_turns: "},
		{"POST /goal", `{"condition":"x","max_cost_usd":0}`, 400, "max_cost_usd: must be above 0"},
		{"POST /goal", `{"condition":"x","max_tokens":0}`, 400, "max_tokens: must be above 0"},
		{"POST /session/ID/goal", `{"condition":"x","max_cost_usd":0.0}`, 400, "max_cost_usd: must be above 0"},
		{"POST /session/ID/goal/resume", `{"max_cost_usd":0}`, 400, "max_cost_usd: must be above 0"},
		{"POST /session/ID/fork", `{"goal":{"condition":"x","max_cost_usd":0}}`, 400, "goal.max_cost_usd: must be above 0"},
		{"POST /goal", `{"condition":"x","deadline":"2001-01-01T00:00:00Z"}`, 400, "deadline: "},
		{"POST /goal", `{"condition":"x","evaluator":"judge"}`, 400, "evaluator: "},
		{"POST /goal", `{"condition":"x","max_cost_usd":1,"id":"unpriced"}`, 400, "max_cost_usd"},
		{"POST /goal", `{"condition":"x","id":"` + strings.Repeat("x", 257) + `"}`, 400, "id: "},
		{"POST /session/ID/prompt_async", "", 400, "parts: "},
		{"POST /session/ID/prompt_async", text(` \n`), 400, "parts: "},
		{"POST /session/ID/prompt_async", `{"parts":[{"type":"tool_result","content":"x"}]}`, 400, "parts[0].type: "},
		{"POST /session/ID/prompt_async", `{"parts":[{"type":"text","text":"x","handle":"h"}]}`, 400, "parts[0]: "},
		{"POST /session/ID/prompt_async", `{"parts":[` + strings.Repeat("{},", 100) + `{}]}`, 413, "parts: "},
		{"POST /session/ID/prompt_async", `{"parts":[{"type":"text","text":"x"}],"delivery":"now"}`, 400, "delivery: "},
		{"POST /session/ID/prompt_async", `{"parts":[{"type":"text","text":"x"}],"model":"x"}`, 400, "model: "},
		{"POST /session/ID/prompt_async", blob("text/html", "AAAA"), 400, "parts[0].media_type: "},
		{"POST /session/ID/prompt_async", blob("image/png", "not base64!"), 400, "parts[0].data: must be standard base64"},
		{"POST /session/ID/prompt_async", blob("image/png", "AAAA"), 400, "parts[0].data: "},
		{"POST /session/ID/compact", `{"keep_turns":0}`, 400, "keep_turns: "},
		{"POST /session/ID/compact", `{"model":"x"}`, 400, "model: "},
		{"POST /session/ID/goal", `{"condition":"x","evaluator":"none"}`, 400, "evaluator: "},
		{"POST /session/ID/goal/resume", "", 409, "no unfinished goal"},
		{"POST /session/ID/signal", `{}`, 400, "name: "},
		{"POST /approval/ID-c1", `{"decision":"expired"}`, 400, "decision: "},
		{"GET /session?staus=idle", "", 400, "staus"},
		{"GET /session?status=asleep", "", 400, "status: "},
		{"GET /session?limit=0", "", 400, "limit: "},
		{"GET /session?label=a", "", 400, "label: "},
		{"GET /session?after=x", "", 400, "after: "},
		{"GET /session/ID/message?all=yes", "", 400, "all: "},
		{"GET /session/ID/wait?until=never", "", 400, "until: "},
		{"GET /session/ID/wait?timeout_s=-1", "", 400, "timeout_s: "},
		{"GET /session/ID/wait?timeout_s=NaN", "", 400, "timeout_s: "},
		{"GET /event?session=ID&from=-1", "", 400, "from: "},
		{"GET /event?from=!", "", 400, "from: "},
	} {
		method, path, _ := strings.Cut(strings.Replace(c.request, "ID", id, 1), " ")
		if status, reply := l.Raw(method, path, c.body); status != c.status || !strings.Contains(reply, c.words) || !strings.HasPrefix(reply, `{"error":`) {
			t.Errorf("%s %.80s: got %d %s, want %d with %q", c.request, c.body, status, reply, c.status, c.words)
		}
	}
	if left := nodetest.All(l.Sessions(l.Ctx, client.Filter{})); len(left) != 1 || left[0].Seq != 1 {
		t.Errorf("the refusals left %+v", left)
	}
	if again := must.Get(l.Submit(l.Ctx, client.Submission{ID: "unpriced", Goal: events.Goal{Condition: "x"}})); !again.Created {
		t.Error("a refused submission used up its ID")
	}
}

func TestTheSenderOfAnOversizedBodyHearsWhy(t *testing.T) {
	l := newLab(t)
	status, reply := l.Raw(http.MethodPost, "/session", string(make([]byte, request.MaxBytes+1)))
	if status != http.StatusRequestEntityTooLarge || !strings.Contains(reply, "32 MiB") {
		t.Errorf("got %d %s", status, reply)
	}
}

func TestADrainingNodeStillReadsButTakesNoWork(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	l.OK(l.Node.Drain(l.Ctx))
	l.Refused(nodetest.ErrOf(l.Health(l.Ctx)), http.StatusServiceUnavailable, "draining")
	l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{})), http.StatusServiceUnavailable, "draining")
	l.Refused(nodetest.ErrOf(l.Prompt(l.Ctx, id, client.Text("hi"))), http.StatusServiceUnavailable, "draining")
	if must.Get(l.Session(l.Ctx, id)).ID != id || !must.Get(l.Nodes(l.Ctx))[0].Draining {
		t.Error("a draining node does not report")
	}
}
