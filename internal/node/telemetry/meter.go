package telemetry

import (
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	prefix = "harness_"

	// maxNames is how many models, and how many tools, get series of their own.
	maxNames     = 64
	maxNameBytes = 128
	otherName    = "other"
)

// meter registers metrics.
type meter struct{ factory promauto.Factory }

func (m meter) counter(name, help string) prometheus.Counter {
	return m.counters(name, help).WithLabelValues()
}

func (m meter) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return m.factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
}

func (m meter) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return m.factory.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
}

// startingAtZero creates the series for values, since a rate misses the first event of a new one.
func startingAtZero[Value ~string](counters *prometheus.CounterVec, values ...Value) *prometheus.CounterVec {
	for _, value := range values {
		counters.WithLabelValues(string(value))
	}
	return counters
}

// byName keeps the series of names that users and models choose. Past maxNames, names share otherName's.
type byName[Series any] struct {
	create func(label string) *Series

	mu     sync.Mutex
	series map[string]*Series
}

func newByName[Series any](create func(label string) *Series) *byName[Series] {
	return &byName[Series]{create: create, series: map[string]*Series{}}
}

func (b *byName[Series]) get(name string) *Series {
	b.mu.Lock()
	defer b.mu.Unlock()
	if series := b.series[name]; series != nil {
		return series
	}
	if len(b.series) >= maxNames {
		name = otherName
	}
	if name = printable(name); b.series[name] == nil {
		b.series[name] = b.create(name)
	}
	return b.series[name]
}

// printable returns name if it is fit for a label or a span.
func printable(name string) string {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
		return otherName
	}
	return name
}
