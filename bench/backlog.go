package main

import (
	"fmt"

	"harness-node/client"
	"harness-node/events"
)

// piece is how many goals one request adds to a batch.
const piece = 5000

// backlog queues goals, and times other work before and after.
func backlog() {
	m := reading.serve()
	defer m.Close()
	goals := sized(100_000)
	header(count(goals)+" queued goals", "Acknowledged in", "CPU for that", "Added heap", "Added peak memory", "CPU per step beside them")
	through := func(label string, send func(*node, client.Submission)) {
		n := startNode(m, settings{})
		defer discard(n)
		steps := func() cost {
			return measure(sized(40)*50, func() { inParallel(sized(40), 8, func(int) { n.work(n.newSession(), 50) }) }, n.process)
		}
		// A goal that is paused keeps those that come after it queued, whatever room there is.
		first := goal(1)
		first.ID, first.MaxSteps = "first", 1
		must(n.Submit(ctx, first))
		must(n.SubmitBatch(ctx, client.NewBatch{ID: "night", Goals: []client.Submission{first}}))
		n.awaitStatus(events.StatusPaused, 2)
		queued := goal(1)
		queued.After = []string{first.ID}

		before := steps()
		heap, peak := n.heap(), n.peakBytes()
		sent := measure(goals, func() { send(n, queued) }, n.process)
		n.awaitStatus(events.StatusQueued, goals)
		pause(settle)
		heap, peak = n.heap()-heap, n.peakBytes()-peak
		after := steps()
		row(label, fmt.Sprintf("%.0f s", sent.wall.Seconds()), fmt.Sprintf("%.0f s", sent.cpu.Seconds()), mebibytes(heap), mebibytes(peak),
			fmt.Sprintf("%s (%.2f×)", millis(after.cpuEach()), after.cpu.Seconds()/before.cpu.Seconds()))
	}
	through("`POST /batch`", func(n *node, s client.Submission) {
		for start := 0; start < goals; start += piece {
			batch := client.NewBatch{ID: "night"}
			for i := start; i < min(goals, start+piece); i++ {
				s.ID = fmt.Sprint(i)
				batch.Goals = append(batch.Goals, s)
			}
			must(n.SubmitBatch(ctx, batch))
		}
	})
	through("`POST /goal`", func(n *node, s client.Submission) { n.submitAll(goals, s) })
}
