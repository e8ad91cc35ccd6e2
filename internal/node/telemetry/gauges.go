package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/client"
	"harness-node/internal/node/cluster"
)

// askWithin keeps an index that is still loading from failing a whole scrape.
const askWithin = 2 * time.Second

var (
	infoDesc     = prometheus.NewDesc(prefix+"node_info", "Always 1.", []string{"name", "version"}, nil)
	workingDesc  = prometheus.NewDesc(prefix+"sessions_working", "Sessions at work on this node.", nil, nil)
	capacityDesc = prometheus.NewDesc(prefix+"sessions_capacity", "This node's max_active_sessions.", nil, nil)
	sessionsDesc = prometheus.NewDesc(prefix+"sessions", "Sessions of the whole cluster.", []string{"status"}, nil)
	troubleDesc  = prometheus.NewDesc(prefix+"node_trouble", "1 while this node has trouble with its store.", []string{"kind"}, nil)
	membersDesc  = prometheus.NewDesc(prefix+"cluster_members", "Running nodes that this one knows, itself included.", nil, nil)
)

// Sources is what each scrape asks about a node and its cluster.
type Sources struct {
	Self  func() cluster.Status
	Nodes func() []cluster.Status
	Stats func(context.Context) (client.Stats, error)
}

// Watch adds the gauges that are read from sources. It may be called once.
func (t *Telemetry) Watch(sources Sources) { t.registry.MustRegister(gauges(sources)) }

type gauges Sources

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{infoDesc, workingDesc, capacityDesc, sessionsDesc, troubleDesc, membersDesc} {
		descs <- desc
	}
}

// Collect leaves out what it cannot learn, since zero would be wrong.
func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	self := g.Self()
	set(infoDesc, 1, self.Name, self.Version)
	set(workingDesc, self.Sessions)
	set(capacityDesc, self.Capacity)
	set(membersDesc, len(g.Nodes()))
	for _, kind := range client.TroubleKinds() {
		set(troubleDesc, map[client.TroubleKind]int{self.Trouble.Kind: 1}[kind], string(kind))
	}

	ctx, cancel := context.WithTimeout(context.Background(), askWithin)
	defer cancel()
	if stats, err := g.Stats(ctx); err == nil {
		for status, count := range stats.ByStatus {
			set(sessionsDesc, count, string(status))
		}
	}
}
