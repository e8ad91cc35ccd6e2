package main

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
)

// piece is how many goals one request adds to a batch.
const piece = 5000

// backlog queues goals on a node that has just started, and then times other work beside them and on an empty node by turns.
func backlog() {
	m := reading.serve()
	defer m.Close()
	goals := sized(100_000)
	header(count(goals)+" queued goals", "Acknowledged in", "CPU for that", "Added heap", "Added peak memory", "After a restart", "CPU per step beside them")
	through := func(label string, send func(*node, client.Submission)) {
		n, empty := startNode(m, settings{}), startNode(m, settings{})
		defer discard(n, empty)
		// A goal that is paused keeps those that come after it queued, whatever room there is.
		first := goal(1)
		first.ID, first.MaxSteps = "first", 1
		must(n.Submit(ctx, first))
		must(n.SubmitBatch(ctx, client.NewBatch{ID: "night", Goals: []client.Submission{first}}))
		n.awaitStatus(events.StatusPaused, 2)
		queued := goal(1)
		queued.After, queued.Deadline = []string{first.ID}, time.Now().Add(8*time.Hour)

		heap, peak := n.heap(), n.peakBytes()
		sent := measure(goals, func() { send(n, queued) }, n.process)
		n.awaitStatus(events.StatusQueued, goals)
		pause(settle)
		addedPeak, addedHeap := n.peakBytes()-peak, n.heap()-heap

		steps := func(n *node) func() cost {
			return func() cost {
				return measure(sized(80)*50, func() { inParallel(sized(80), 8, func(int) { n.work(n.newSession(), 50) }) }, n.process)
			}
		}
		costs := medianOfRounds(steps(empty), steps(n))
		n.end(os.Kill)
		restart := timed(func() { n.start(); n.awaitStatus(events.StatusQueued, goals) })
		row(label, fmt.Sprintf("%.0f s", sent.wall.Seconds()), fmt.Sprintf("%.0f s", sent.cpu.Seconds()), mebibytes(addedHeap), mebibytes(addedPeak),
			fmt.Sprintf("%s, listed in %.1f s", mebibytes(n.peakBytes()-peak), restart.Seconds()),
			fmt.Sprintf("%s (%.2f×)", millis(costs[1].cpuEach()), costs[1].cpu.Seconds()/costs[0].cpu.Seconds()))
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
	through("`submit --file`", func(n *node, s client.Submission) {
		file := writeFile(n.home, "goals.jsonl", bytes.Repeat(append(must(json.Marshal(s)), '\n'), goals))
		execute(n.command("submit", "--file", file, "--batch", "night"))
	})
	through("`POST /goal`", func(n *node, s client.Submission) { n.submitAll(goals, s) })
}
