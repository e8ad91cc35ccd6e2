package main

import (
	"os"
	"time"

	"harness-node/events"
	"harness-node/internal/node/natsd"
)

func stored() {
	m := reading.serve()
	defer m.Close()
	n := startNode(m, settings{Sync: interval, NATS: natsd.Config{Listen: freeAddress()}})
	defer discard(n)

	header("Achieved goals", "Ready", "First list", "Ready after SIGKILL", "Page: HTTP", "Page: bus", "CLI `list`", "Read the oldest", "Heap", "Disk")
	oldest, have := must(n.Submit(ctx, goal(1))).SessionID, 1
	for _, goals := range []int{sized(10_000), sized(100_000)} {
		// Batches keep the goals at work below max_active_sessions.
		for ; have < goals; n.awaitStatus(events.StatusAchieved, have) {
			batch := min(goals-have, 5000)
			n.submitAll(batch, goal(1))
			have += batch
		}
		pause(2 * time.Second) // for the last of them to leave memory
		n.end(os.Kill)
		afterKill := timed(n.start)
		n.end(os.Interrupt)
		ready := timed(n.start)
		list := func() { n.get("/session?limit=100") }
		listed := ready + timed(list)
		pause(settle)
		heap := n.heap()
		read := timed(func() { must(n.Session(ctx, oldest)) })

		conn := n.connect()
		overHTTP := medianTime(list)
		overBus := medianTime(func() { request(conn, "harness.cmd.list", []byte(`{"limit":100}`)) })
		overCLI := medianTime(func() { execute(n.command("list")) })
		conn.Close()
		row(count(goals), millis(ready), millis(listed), millis(afterKill),
			millis(overHTTP), millis(overBus), millis(overCLI), millis(read), mebibytes(heap), mebibytes(n.diskBytes()))
	}
}
