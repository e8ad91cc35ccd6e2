//go:build linux

package integration

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"harness-node/client"
	"harness-node/events"
)

// Behind 1,000 queued goals each request is packed, and each deletion unpacks a bundle.
func TestKillsAmongPackedGoalsLoseNoneAndBringNoneBack(t *testing.T) {
	slow(t)
	n, ctx := newFleet(t, lone, 1, inOrder(call("wait", settings{"signal": "never"}))).start().nodes[0], t.Context()
	behindGate := func(count int, condition string) []client.Submission {
		return slices.Repeat([]client.Submission{{Goal: events.Goal{Condition: condition}, After: []string{"gate"}}}, count)
	}
	gate := client.Submission{ID: "gate", Goal: events.Goal{Condition: "It waits"}}
	try(n.SubmitBatch(ctx, client.NewBatch{ID: "long", Goals: append(behindGate(1000, "It fills"), gate)})).in(t)

	var exists sync.Map // by session, where its last request was answered
	for round := range 3 {
		var working sync.WaitGroup
		busy := make(chan struct{}, 3)
		for worker := range cap(busy) {
			working.Go(func() {
				isBusy := sync.OnceFunc(func() { busy <- struct{}{} })
				defer isBusy()
				for i := 0; ; i++ {
					batch, err := n.SubmitBatch(ctx, client.NewBatch{ID: "long", Goals: behindGate(20, fmt.Sprint(round, worker, i))})
					if err != nil {
						return
					}
					for _, kept := range batch.Goals[1:] {
						exists.Store(kept.SessionID, true)
					}
					if n.Delete(ctx, batch.Goals[0].SessionID) != nil {
						return
					}
					exists.Store(batch.Goals[0].SessionID, false)
					isBusy()
				}
			})
		}
		for range cap(busy) {
			<-busy
		}
		n.kill()
		working.Wait()
		n.start()
	}
	listed, checked := map[string]bool{}, 0
	for s, err := range n.Sessions(ctx, client.Filter{Statuses: []events.Status{events.StatusQueued}, Limit: 1000}) {
		ok(t, err)
		listed[s.ID] = true
	}
	for id, want := range exists.Range {
		if checked++; listed[id.(string)] != want {
			t.Errorf("whether session %s is queued should be %t", id, want)
		}
	}
	if checked < 3*3*20 {
		t.Errorf("only %d goals were acknowledged", checked)
	}
}
