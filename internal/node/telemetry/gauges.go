package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/client"
)

// askWithin keeps an index that is still loading from failing a whole scrape.
const askWithin = 2 * time.Second

var (
	infoDesc     = prometheus.NewDesc(prefix+"node_info", "Always 1.", []string{"name", "version"}, nil)
	workingDesc  = prometheus.NewDesc(prefix+"sessions_working", "Sessions at work on this node.", nil, nil)
	capacityDesc = prometheus.NewDesc(prefix+"sessions_capacity", "This node's max_active_sessions.", nil, nil)
	sessionsDesc = prometheus.NewDesc(prefix+"sessions", "Sessions of the whole cluster.", []string{"status"}, nil)
	membersDesc  = prometheus.NewDesc(prefix+"cluster_members", "Running nodes that this one knows, itself included.", nil, nil)
)

// Fleet is what a node knows of its cluster.
type Fleet interface {
	Stats(context.Context) (client.Stats, error)
	Nodes(context.Context) ([]client.Node, error)
}

// Watch has each scrape ask a node about itself and its fleet. It may be called once.
func (t *Telemetry) Watch(self func() client.Node, fleet Fleet) {
	t.registry.MustRegister(gauges{self, fleet})
}

type gauges struct {
	self  func() client.Node
	fleet Fleet
}

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{infoDesc, workingDesc, capacityDesc, sessionsDesc, membersDesc} {
		descs <- desc
	}
}

// Collect leaves out what it cannot learn, since zero would be wrong.
func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	self := g.self()
	set(infoDesc, 1, self.Name, self.Version)
	set(workingDesc, self.Sessions)
	set(capacityDesc, self.Capacity)

	ctx, cancel := context.WithTimeout(context.Background(), askWithin)
	defer cancel()
	if nodes, err := g.fleet.Nodes(ctx); err == nil {
		set(membersDesc, len(nodes))
	}
	if stats, err := g.fleet.Stats(ctx); err == nil {
		for status, count := range stats.ByStatus {
			set(sessionsDesc, count, string(status))
		}
	}
}
