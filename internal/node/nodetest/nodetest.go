// Package nodetest sets up a real node for a test, with a scripted model server.
package nodetest

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/sandbox"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// Config serves model until the test ends, and configures a node that reaches it as
// the provider "test". The node has temporary folders, no sandbox and no sync at every write.
func Config(t testing.TB, model *providertest.Server) config.Config {
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	c := config.Default()
	c.SessionDir, c.WorkdirRoots = t.TempDir(), []string{t.TempDir()}
	c.JournalSync, c.Sandbox.Mode = config.SyncInterval, sandbox.ModeOff
	c.Model, c.ContextWindowTokens = "test/worker", 100_000
	c.Providers = map[string]registry.ProviderConfig{"test": {Type: registry.TypeAnthropic, BaseURL: server.URL}}
	return c
}

// Logger writes warnings and errors to the test's output.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Obey is a model that does what the last message says: "TOOL NAME ARGUMENTS" on
// a line is a call, and "HANG" never answers. As an evaluator it is always content.
func Obey(r providertest.Request) providertest.Reply {
	last := r.Last()
	switch _, order, calls := strings.Cut(last.Text, "TOOL "); {
	case r.Purpose == string(events.PurposeEvaluation):
		return providertest.Reply{Text: "MET: it is done"}
	case r.Purpose == string(events.PurposeSummary):
		return providertest.Reply{Text: "They talked."}
	case strings.Contains(last.Text, "HANG"):
		return providertest.Reply{Text: "thinking", Hang: true}
	case calls:
		order, _, _ = strings.Cut(order, "\n")
		name, arguments, _ := strings.Cut(order, " ")
		return providertest.Reply{Calls: []providertest.Call{{Name: name, Arguments: arguments}}}
	case len(last.Results) > 0:
		return providertest.Reply{Text: "got " + last.Results[0].Text}
	}
	return providertest.Reply{Text: fmt.Sprintf("heard %d images", last.Images)}
}
