package telemetry_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/node"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// private is part of every prompt, reply, argument, error, key and token in a lab.
const (
	private = "PRIVATE"
	token   = private + "-token"
)

// lab is a real node behind its HTTP API, with a model server.
type lab struct {
	*client.Client
	t       *testing.T
	node    *node.Node
	logFile string
}

// answer writes a file and fails to read another, unless the goal asks it to fail.
func answer(r providertest.Request) providertest.Reply {
	reply := providertest.Reply{Text: private + " words", Usage: &providertest.Usage{Input: 100, Output: 10, CacheRead: 1000}}
	switch last := r.Last(); {
	case r.Purpose == string(events.PurposeEvaluation):
		reply.Text = "MET: " + private + " reason"
	case r.Purpose == string(events.PurposeSummary):
	case strings.Contains(last.Text, "doomed"):
		return providertest.Reply{Status: http.StatusForbidden, Error: private + " error"}
	case strings.Contains(last.Text, "errand"):
		reply.Calls = []providertest.Call{
			{Name: "write_file", Arguments: `{"path": "PRIVATE.txt", "content": "PRIVATE"}`},
			{Name: "read_file", Arguments: `{"path": "PRIVATE-missing.txt"}`},
		}
	}
	return reply
}

func newLab(t *testing.T) *lab {
	t.Setenv("TEST_KEY", private+"-key")
	c := nodetest.Config(t, &providertest.Server{Answer: answer})
	keyed := c.Providers["test"]
	keyed.APIKeyEnv = "TEST_KEY"
	c.Providers["test"] = keyed
	const dollarEach = 1e6
	c.Models = map[string]registry.ModelConfig{c.Model: {Price: &registry.PriceConfig{Input: new(0.0), Output: new(dollarEach)}}}

	logs := must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { logs.Close() })
	log := slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	n := must.Get(node.Start(t.Context(), c, node.Options{Version: "v1.2.3", Logger: log}))
	t.Cleanup(n.Close)
	server := httptest.NewServer(api.New(n, token, log))
	t.Cleanup(server.Close)
	return &lab{client.New(server.URL, token), t, n, logs.Name()}
}

// work achieves a goal in three model calls, and has another pause at its first.
func (l *lab) work() (achieved, paused string) {
	pursue := func(condition string) string {
		id := must.Get(l.Submit(l.t.Context(), client.Submission{Goal: events.Goal{Condition: condition}})).SessionID
		must.Get(l.Wait(l.t.Context(), id, client.UntilIdle))
		return id
	}
	return pursue(private + " errand"), pursue(private + " doomed")
}

func (l *lab) get(path, token string) (status int, body string) {
	req := must.Get(http.NewRequestWithContext(l.t.Context(), http.MethodGet, l.URL+path, nil))
	req.Header.Set("Authorization", "Bearer "+token)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		l.t.Fatal(err)
	}
	defer res.Body.Close()
	return res.StatusCode, string(must.Get(io.ReadAll(res.Body)))
}

func (l *lab) scrape() string {
	_, text := l.get("/metrics", token)
	return text
}

// stop closes the node, and returns all that it logged.
func (l *lab) stop() string {
	l.node.Close()
	return string(must.Get(os.ReadFile(l.logFile)))
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing: %s", part)
		}
	}
}
