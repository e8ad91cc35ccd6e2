package main

import (
	"time"

	"harness-node/client"
	"harness-node/providers/providertest"
)

// soak starts a goal ten times a second. Each gets a workspace, runs commands, is followed, checked, read and deleted.
func soak() {
	const samples, every = 10, 100 * time.Millisecond
	m := script{latency: 200 * time.Millisecond, call: func(left int) providertest.Call {
		if left%2 == 0 {
			return editing.call(left)
		}
		return providertest.Call{Name: "read_file", Arguments: `{"path":"log.txt"}`}
	}}.serve()
	defer m.Close()
	n := startNode(m, settings{})
	defer discard(n)
	s := goal(3)
	s.Check = "test -s log.txt"

	header("After", "Goals", "Heap", "Goroutines", "Descriptors", "Disk")
	began, goals := time.Now(), int(*soakFor/samples/every)
	for sample := 1; sample <= samples; sample++ {
		due := time.Now()
		inParallel(goals, senders, func(i int) {
			pause(time.Until(due.Add(time.Duration(i) * every)))
			n.pursueAndDelete(s)
		})
		web.CloseIdleConnections()
		row(time.Since(began).Round(time.Second).String(), count(sample*goals), mebibytes(n.heap()),
			count(n.metric("go_goroutines")), count(n.metric("process_open_fds")), mebibytes(n.diskBytes()))
	}
}

func (n *node) pursueAndDelete(s client.Submission) {
	id := must(n.Submit(ctx, s)).SessionID
	readTurn(n.open("/event?session=" + id))
	standing := must(n.Wait(ctx, id, client.UntilGoalDone))
	require(standing.Goal.Achieved, "a goal was not achieved: %+v", standing.Goal)
	n.audit(id)
	check(n.Delete(ctx, id))
}
