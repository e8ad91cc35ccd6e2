// Package telemetry tells an operator what a node is doing: metrics, traces and
// log lines. It wraps what sessions work with, so they know nothing of it.
// Nothing that a user, a model or a tool wrote passes through here, except the
// names of models and tools.
package telemetry

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"harness-node/actors"
	"harness-node/events"
)

// Telemetry is what one node reports.
type Telemetry struct {
	registry *prometheus.Registry
	// tracer is nil while tracing is off.
	tracer *tracer
}

// Start reads the standard OpenTelemetry variables. The caller must call Close.
func Start(ctx context.Context, id events.NodeID, version string, log *slog.Logger) *Telemetry {
	t := &Telemetry{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	var err error
	if t.tracer, err = startTracer(ctx, id, version); err != nil {
		log.Warn("tracing is off", "error", err)
	}
	return t
}

// Instrument returns c with its parts measured. It may be called once.
func (t *Telemetry) Instrument(c actors.Config) actors.Config {
	m := meter{promauto.With(t.registry)}
	c.Models = measureModels(c.Models, m, t.tracer)
	c.Workspaces = measureWorkspaces(c.Workspaces, m, t.tracer)
	c.Store = measureStore(c.Store, m)
	c.Observe = newObserver(m, c.Logger).observe
	return c
}

// Metrics gathers every metric.
func (t *Telemetry) Metrics() prometheus.Gatherer { return t.registry }

// Close sends the spans that are left.
func (t *Telemetry) Close() {
	if t.tracer != nil {
		t.tracer.close()
	}
}
