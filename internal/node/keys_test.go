package node

import (
	"errors"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
)

func TestACallersKeyIsNotTakenForTheNodesOwn(t *testing.T) {
	t.Parallel()
	n := start(t, testConfig(t))
	id := pursue(t.Context(), n, "", "easy").SessionID
	if must.Get(n.Sessions.Prompt(t.Context(), request.Target{ID: id, Key: "submission"}, client.Text("more"))).Repeated {
		t.Error("the prompt was dropped as a repeat")
	}
}

func TestAForkThatAnotherNodeIsMakingIsToBeAskedForAgain(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	from := request.Target{ID: pursue(ctx, n, "", "easy").SessionID, Key: "k"}
	_, _ = n.store.Import(ctx, events.SessionIDFor("\x00fork\x00"+from.ID+from.Key), func(yield func(events.Event, error) bool) {
		if _, err := n.Transfer.Fork(ctx, from, client.Fork{}); !refusal.Is(err, refusal.Unavailable) {
			t.Errorf("got %v", err)
		}
		yield(events.Event{}, errors.New("the other node gives up"))
	})
	must.Get(n.Transfer.Fork(ctx, from, client.Fork{}))
}
