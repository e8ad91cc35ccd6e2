//go:build linux

package integration

import (
	"testing"

	"harness-node/client"
	"harness-node/events"
)

// What a session has in its home folder and its caches is on one node only.
func TestASessionThatHasRestedGoesOnWhereItLastWorked(t *testing.T) {
	slow(t)
	sleep, await := call("wait", settings{"seconds": 3}), call("wait", settings{"signal": "go"})
	f := newFleet(t, external, 3, inOrder(bash("true"), sleep, await)).start()
	var ids []string
	for _, n := range f.nodes { // a prompt goes to the node with the most room, and not where the hash of its ID leads
		for range 2 {
			id := n.create()
			try(n.Prompt(t.Context(), id, client.Text("Work"))).in(t)
			ids = append(ids, id)
		}
	}
	for i, id := range ids {
		n := f.nodes[i%len(f.nodes)]
		eventually(t, "the session waits for its signal on no node", func() bool {
			s := n.session(id)
			return s.Node == "" && s.Waiting != nil && s.Waiting.For == events.WaitSignal
		})
		try(n.Signal(t.Context(), id, client.Signal{Name: "go"})).in(t)
		n.reaches(id, events.StatusIdle)
		for _, through := range f.nodes {
			through.converse(id, "Go on")
		}
		journal := eventsOfType(n.journal(id), events.TypeMessage)
		for _, e := range journal {
			equal(t, "the writer of a message", e.Node.Name(), journal[0].Node.Name())
		}
	}
}
