package main

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

var followed = workload{name: "followed", sessions: 1000, steps: 3, atOnce: 32}

func followers() {
	m := reading.serve()
	defer m.Close()
	sessions := sized(followed.sessions)
	labels := []string{"No follower", "One follower for each session", count(sessions) + " followers of one session"}
	costs := medianOfRounds(
		func() cost { return withFollowers(m, 0) },
		func() cost { return withFollowers(m, sessions) },
		func() cost { return withFollowers(m, 1) },
	)
	header(followed.String(), "Steps/s", "CPU per step", "Peak memory")
	for i, c := range costs {
		row(append([]string{labels[i]}, c.cellsWithRatios(costs[0])...)...)
	}
}

// withFollowers spreads as many followers as there are sessions over the first few of those.
// With them comes a follower of all sessions that never reads.
func withFollowers(m *model, few int) cost {
	n := startNode(m, settings{})
	defer discard(n)
	ids := make([]string, sized(followed.sessions))
	inParallel(len(ids), followed.atOnce, func(i int) { ids[i] = n.newSession() })
	if few > 0 {
		defer n.open("/event").Close()
		var readers sync.WaitGroup
		defer readers.Wait()
		for i := range ids {
			stream := n.open("/event?session=" + ids[i%few])
			readers.Go(func() { readTurn(stream) })
		}
	}
	return followed.measure(m, func(i int) { n.work(ids[i], followed.steps) }, n.process)
}

// readTurn reads up to the end of a turn, which every follower has to reach.
func readTurn(stream io.ReadCloser) {
	defer stream.Close()
	for lines := bufio.NewReader(stream); !bytes.Contains(must(lines.ReadBytes('\n')), []byte(`"type":"turn.end"`)); {
	}
}
