package main

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

var followed = workload{name: "followed", sessions: 1000, steps: 4, atOnce: 32}

func followers() {
	m := reading.serve()
	defer m.Close()
	sessions := count(sized(followed.sessions))
	labels := []string{"No follower", "One of all sessions, stalled", "That, and one for each of the " + sessions, "That, and " + sessions + " of one session"}
	costs := inTurn(
		func() cost { return withFollowers(m, false, nil) },
		func() cost { return withFollowers(m, true, nil) },
		func() cost { return withFollowers(m, true, func(i int) int { return i }) },
		func() cost { return withFollowers(m, true, func(int) int { return 0 }) },
	)
	header(followed.String(), "Steps/s", "CPU per step", "Peak memory")
	for i, c := range costs {
		row(append([]string{labels[i]}, c.against(costs[0])...)...)
	}
}

// withFollowers gives each follower, unless follows is nil, the session of that number.
func withFollowers(m *model, stalled bool, follows func(follower int) int) cost {
	n := startNode(m, settings{})
	defer discard(n)
	ids := make([]string, sized(followed.sessions))
	inParallel(len(ids), followed.atOnce, func(i int) { ids[i] = n.newSession() })
	if stalled {
		defer n.open("/event").Close()
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for i := 0; follows != nil && i < len(ids); i++ {
		stream := n.open("/event?session=" + ids[follows(i)])
		readers.Go(func() { readTurn(stream) })
	}
	return followed.measure(m, func(i int) { n.work(ids[i], followed.steps) }, n.process)
}

// readTurn reads up to the end of a turn, which every follower has to reach.
func readTurn(stream io.ReadCloser) {
	defer stream.Close()
	for lines := bufio.NewReader(stream); !bytes.Contains(must(lines.ReadBytes('\n')), []byte(`"type":"turn.end"`)); {
	}
}
