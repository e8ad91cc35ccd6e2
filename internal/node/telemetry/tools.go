package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/tool"
)

var toolBuckets = []float64{0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800}

type workspaces struct {
	actors.Workspaces
	series *byName[toolSeries]
	tracer *tracer
}

type toolSeries struct {
	succeeded, failed prometheus.Counter
	latency           prometheus.Observer
}

func measureWorkspaces(inner actors.Workspaces, m meter, tracer *tracer) *workspaces {
	calls := m.counters("tool_calls_total", "Tool calls that ran in a workspace.", "tool", "outcome")
	latency := m.histograms("tool_call_duration_seconds", "Time that a tool call took.", toolBuckets, "tool")
	return &workspaces{inner, newByName(func(tool string) *toolSeries {
		return &toolSeries{calls.WithLabelValues(tool, "ok"), calls.WithLabelValues(tool, "error"), latency.WithLabelValues(tool)}
	}), tracer}
}

func (w *workspaces) Open(ctx context.Context, sessionID string, place events.Place, checkpoint string) (actors.Workspace, error) {
	inner, err := w.Workspaces.Open(ctx, sessionID, place, checkpoint)
	if err != nil {
		return nil, err
	}
	return &workspace{inner, sessionID, w}, nil
}

type workspace struct {
	actors.Workspace
	sessionID string
	all       *workspaces
}

func (w *workspace) Run(ctx context.Context, call tool.Call) tool.Result {
	series, start := w.all.series.get(call.Name), time.Now()
	output := w.Workspace.Run(ctx, call)
	series.latency.Observe(time.Since(start).Seconds())
	if output.IsError {
		series.failed.Inc()
	} else {
		series.succeeded.Inc()
	}
	if w.all.tracer != nil {
		w.all.tracer.toolCall(start, w.sessionID, call.ToolCall, output.IsError)
	}
	return output
}
