package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
)

var appendBuckets = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 20}

type store struct {
	actors.Store
	latency        prometheus.Observer
	fenced, failed prometheus.Counter
}

func measureStore(inner actors.Store, m meter) *store {
	latency := m.histograms("journal_append_duration_seconds", "Time until an event was stored.", appendBuckets)
	failures := m.counters("journal_append_failures_total", "Events that were not stored: the session had another writer, or the store failed.", "reason")
	return &store{inner, latency.WithLabelValues(), failures.WithLabelValues("fenced"), failures.WithLabelValues("error")}
}

func (s *store) Append(ctx context.Context, e events.Event, after journal.Position) (journal.Position, error) {
	start := time.Now()
	position, err := s.Store.Append(ctx, e, after)
	switch {
	case err == nil:
		s.latency.Observe(time.Since(start).Seconds())
	case errors.Is(err, journal.ErrFenced):
		s.fenced.Inc()
	case ctx.Err() == nil:
		s.failed.Inc()
	}
	return position, err
}
