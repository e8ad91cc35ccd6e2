package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/util/must"
	"harness-node/providers"
	"harness-node/tool"
)

// instant is a model, a workspace and a store that answer at once.
type instant struct {
	actors.Models
	actors.Workspaces
	actors.Workspace
	actors.Store
	usage events.Usage
	err   error
}

func (i *instant) Stream(context.Context, *providers.Request, func(providers.Delta)) (providers.Reply, error) {
	return providers.Reply{Usage: i.usage}, i.err
}

func (i *instant) Open(context.Context, string, events.Place, string) (actors.Workspace, error) {
	return i, nil
}

func (*instant) Run(context.Context, tool.Call) tool.Result { return tool.Result{} }

func (i *instant) Append(context.Context, events.Event, journal.Position) (position journal.Position, err error) {
	return position, i.err
}

type measured struct {
	actors.Config
	workspace actors.Workspace
	telemetry *telemetry.Telemetry
}

func measure(t testing.TB, parts *instant) measured {
	log := slog.New(slog.DiscardHandler)
	m := measured{telemetry: telemetry.Start(t.Context(), "a~1", "test", log)}
	t.Cleanup(m.telemetry.Close)
	m.Config = m.telemetry.Instrument(actors.Config{Models: parts, Workspaces: parts, Store: parts, Logger: log})
	m.workspace = must.Get(m.Workspaces.Open(t.Context(), "", events.Place{}, ""))
	return m
}

var message = events.Event{Body: &events.MessageAdded{}}

// step is a model call, a tool call and two events.
func (m measured) step(req *providers.Request, name string) {
	ctx := context.Background()
	_, _ = m.Models.Stream(ctx, req, nil)
	m.workspace.Run(ctx, tool.Call{ToolCall: events.ToolCall{Name: name}})
	for range 2 {
		_, _ = m.Store.Append(ctx, message, 0)
		m.Observe(message)
	}
}

func (m measured) scrape() string {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(m.telemetry.Metrics(), promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Body.String()
}

func work(model string) *providers.Request {
	return &providers.Request{Model: model, Purpose: events.PurposeWork}
}

func TestChosenNamesMakeABoundedNumberOfSeries(t *testing.T) {
	m := measure(t, &instant{})
	for i := range 1000 {
		m.step(work(fmt.Sprint("p/", i)), fmt.Sprint("tool", i))
	}
	m.step(work("p/0"), "tool0")
	wantAll(t, m.scrape(),
		`harness_model_calls_total{model="p/0",purpose="work"} 2`,
		`harness_model_calls_total{model="other",purpose="work"} 936`,
		`harness_tool_calls_total{outcome="ok",tool="other"} 936`)
}

func TestOddNamesAndFiguresBreakNothing(t *testing.T) {
	m := measure(t, &instant{usage: events.Usage{Input: -1, Output: 2, CostUSD: -3}})
	for _, name := range []string{"", "\xff", strings.Repeat("x", 1000)} {
		m.step(work(name), name)
	}
	wantAll(t, m.scrape(),
		`harness_model_tokens_total{kind="input",model="other",purpose="work"} 0`,
		`harness_model_tokens_total{kind="output",model="other",purpose="work"} 6`,
		`harness_tool_calls_total{outcome="ok",tool="other"} 3`)
}

func TestFailuresAndTurningPointsAreCounted(t *testing.T) {
	parts := &instant{}
	m := measure(t, parts)
	for _, parts.err = range []error{nil, journal.ErrFenced, errors.New("no quorum")} {
		_, _ = m.Store.Append(t.Context(), message, 0)
	}
	parts.err = context.Canceled
	_, _ = m.Models.Stream(t.Context(), work("p/m"), nil)
	for _, body := range []events.Body{
		&events.HistoryCompacted{}, &events.HistoryCompacted{Mechanical: true}, &events.CompactionFailed{},
		&events.GoalEvalFailed{}, &events.SessionRecovered{},
	} {
		m.Observe(events.Event{Body: body})
	}
	wantAll(t, m.scrape(),
		`harness_journal_append_duration_seconds_count 1`,
		`harness_journal_append_failures_total{reason="fenced"} 1`,
		`harness_journal_append_failures_total{reason="error"} 1`,
		`harness_model_errors_total{class="canceled",model="p/m"} 1`,
		`harness_compactions_total{outcome="summarized"} 1`,
		`harness_compactions_total{outcome="mechanical"} 1`,
		`harness_compactions_total{outcome="failed"} 1`,
		`harness_goal_verdicts_total{verdict="failed"} 1`,
		`harness_session_recoveries_total 1`)
}

func TestAStepAllocatesNothing(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	m, req := measure(t, &instant{}), work("p/m")
	if n := testing.AllocsPerRun(100, func() { m.step(req, "bash") }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func BenchmarkStep(b *testing.B) {
	m, req := measure(b, &instant{usage: events.Usage{Input: 100, Output: 10, CostUSD: 0.01}}), work("p/m")
	b.ReportAllocs()
	for b.Loop() {
		m.step(req, "bash")
	}
}
