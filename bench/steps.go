package main

import (
	"fmt"
	"os"
	"time"
)

// workload is so many sessions of so many steps, of which some run at once.
type workload struct {
	name                    string
	sessions, steps, atOnce int
	latency                 time.Duration
}

var (
	short     = workload{name: "short", sessions: 320, steps: 10, atOnce: 32}
	workloads = []workload{
		{name: "single", sessions: 20, steps: 50, atOnce: 1},
		short,
		{name: "long", sessions: 8, steps: 200, atOnce: 8},
		{name: "fleet", sessions: 1000, steps: 3, atOnce: 1000, latency: 500 * time.Millisecond},
	}
)

func (w workload) String() string {
	return fmt.Sprintf("%s: %s × %d steps, %s at once", w.name, count(sized(w.sessions)), w.steps, count(w.atOnce))
}

// measure runs the workload, and checks that the model saw every step of it.
func (w workload) measure(m *model, session func(i int), processes ...*process) cost {
	sessions, before := sized(w.sessions), m.calls()
	c := measure(sessions*w.steps, func() { inParallel(sessions, w.atOnce, session) }, processes...)
	require(m.calls()-before == c.units, "%v: the model was called %d times", w, m.calls()-before)
	return c
}

func (w workload) onBaseline(m *model) cost {
	b := startBaseline(m)
	defer b.end(os.Kill)
	return w.measure(m, func(int) { check(b.post(task(w.steps))) }, b.process)
}

// onNodes spreads the sessions over new nodes, which it then discards.
func (w workload) onNodes(m *model, nodes ...*node) cost {
	defer discard(nodes...)
	var processes []*process
	for _, n := range nodes {
		trial := n.newSession()
		n.work(trial, 2)
		n.audit(trial)
		processes = append(processes, n.process)
	}
	return w.measure(m, func(i int) {
		n := nodes[i%len(nodes)]
		n.work(n.newSession(), w.steps)
	}, processes...)
}

func steps() {
	header("Workload", "Runs on", "Steps/s", "CPU per step", "Peak memory")
	for _, w := range workloads {
		m := script{call: reading.call, latency: w.latency}.serve()
		costs := medianOfRounds(
			func() cost { return w.onBaseline(m) },
			func() cost { return w.onNodes(m, startNode(m, settings{Sync: interval})) },
			func() cost { return w.onNodes(m, startNode(m, settings{Sync: always})) },
		)
		for i, labels := range [][]string{{w.String(), "baseline"}, {"", interval}, {"", always}} {
			row(append(labels, costs[i].cellsWithRatios(costs[0])...)...)
		}
		m.Close()
	}
}

func replicas() {
	m := reading.serve()
	defer m.Close()
	header(short.String(), "`journal_sync`", "Steps/s", "CPU per step, in all", "Peak memory, in all")
	for _, sync := range []string{interval, always} {
		alone := short.onNodes(m, startNode(m, settings{Sync: sync}))
		row(append([]string{"One node", sync}, alone.cellsWithRatios(alone)...)...)
		row(append([]string{"Three nodes", sync}, short.onNodes(m, startCluster(m, sync)...).cellsWithRatios(alone)...)...)
	}
}
