package telemetry_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// private is part of every prompt, reply, argument, error and key in a lab.
const private = "PRIVATE"

// lab is a node with a priced model and a provider key, which logs everything to a file.
type lab struct {
	*nodetest.Lab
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
	l := nodetest.New(t, answer)
	keyed := l.Config.Providers["test"]
	keyed.APIKeyEnv = "TEST_KEY"
	l.Config.Providers["test"] = keyed
	const dollarEach = 1e6
	l.Config.Models = map[string]registry.ModelConfig{l.Config.Model: {Price: &registry.PriceConfig{Input: new(0.0), Output: new(dollarEach)}}}

	logs := must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { logs.Close() })
	l.Options.Logger = slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	l.Options.Version = "v1.2.3"
	return &lab{l.Start(), logs.Name()}
}

// work achieves a goal in three model calls, and has another pause at its first.
func (l *lab) work() (achieved, paused string) {
	return l.Pursue(private + " errand"), l.Pursue(private + " doomed")
}

func (l *lab) scrape() string {
	_, text := l.Raw(http.MethodGet, "/metrics", "")
	return text
}

// stop stops the node, and returns all that it logged.
func (l *lab) stop() string {
	l.Stop()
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
