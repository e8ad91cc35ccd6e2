package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/providers"
)

// canceled is the class of a call that the node gave up, as for an abort.
const canceled providers.Class = "canceled"

var (
	purposes = []events.Purpose{events.PurposeWork, events.PurposeSummary, events.PurposeEvaluation, events.PurposeRenewal}
	classes  = []providers.Class{
		providers.Transient, providers.Slow, providers.NoCapacity, providers.Quota, providers.Overflow,
		providers.TooLarge, providers.StaleReasoning, providers.Permanent, canceled,
	}
	modelBuckets = []float64{0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320}
)

type models struct {
	actors.Models
	series *byName[modelSeries]
	tracer *tracer
}

// modelSeries holds one model's series, so that a call hashes no labels.
type modelSeries struct {
	latency prometheus.Observer
	errors  map[providers.Class]prometheus.Counter
	spend   map[events.Purpose]spend
}

type spend struct {
	calls, input, output, cacheRead, cacheWrite, cost prometheus.Counter
}

func measureModels(inner actors.Models, m meter, tracer *tracer) *models {
	calls := m.counters("model_calls_total", "Model calls, failed ones included.", "model", "purpose")
	failures := m.counters("model_errors_total", "Model calls that failed.", "model", "class")
	latency := m.histograms("model_call_duration_seconds", "Time to the end of a model's whole reply.", modelBuckets, "model")
	tokens := m.counters("model_tokens_total", "Tokens used. The kinds are disjoint.", "model", "purpose", "kind")
	cost := m.counters("model_cost_usd_total", "What model calls cost, where the price is known.", "model", "purpose")
	return &models{inner, newByName(func(model string) *modelSeries {
		s := &modelSeries{latency.WithLabelValues(model), map[providers.Class]prometheus.Counter{}, map[events.Purpose]spend{}}
		for _, class := range classes {
			s.errors[class] = failures.WithLabelValues(model, string(class))
		}
		for _, purpose := range purposes {
			kind := func(kind string) prometheus.Counter { return tokens.WithLabelValues(model, string(purpose), kind) }
			s.spend[purpose] = spend{
				calls: calls.WithLabelValues(model, string(purpose)), cost: cost.WithLabelValues(model, string(purpose)),
				input: kind("input"), output: kind("output"), cacheRead: kind("cache_read"), cacheWrite: kind("cache_write"),
			}
		}
		return s
	}), tracer}
}

func (m *models) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	// The series come first, so that a scrape during a model's first call finds them at zero.
	series, start := m.series.get(req.Model), time.Now()
	reply, err := m.Models.Stream(ctx, req, progress)
	series.spend[req.Purpose].add(reply.Usage)
	var class providers.Class
	if err == nil {
		series.latency.Observe(time.Since(start).Seconds())
	} else {
		class = classOf(err)
		series.errors[class].Inc()
	}
	if m.tracer != nil {
		m.tracer.modelCall(start, req, reply, class)
	}
	return reply, err
}

func classOf(err error) providers.Class {
	if failure, ok := errors.AsType[*providers.Error](err); ok {
		return failure.Class
	}
	return canceled
}

func (s spend) add(u events.Usage) {
	// The figures are a provider's, and a counter panics if it is made to fall.
	s.calls.Inc()
	s.input.Add(float64(max(u.Input, 0)))
	s.output.Add(float64(max(u.Output, 0)))
	s.cacheRead.Add(float64(max(u.CacheRead, 0)))
	s.cacheWrite.Add(float64(max(u.CacheWrite, 0)))
	s.cost.Add(max(u.CostUSD, 0))
}
