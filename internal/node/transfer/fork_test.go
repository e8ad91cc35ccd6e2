package transfer_test

import (
	"errors"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
)

func TestAForkThatAnotherNodeIsMakingIsToBeAskedForAgain(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	ctx, n := l.Ctx, l.Node
	from := request.Target{ID: l.Pursue("easy"), Key: "k"}
	_, _ = n.Sessions.Store.Import(ctx, events.SessionIDFor("\x00fork\x00"+from.ID+from.Key), func(yield func(events.Event, error) bool) {
		if _, err := n.Transfer.Fork(ctx, from, client.Fork{}); !refusal.Is(err, refusal.Unavailable) {
			t.Errorf("got %v", err)
		}
		yield(events.Event{}, errors.New("the other node gives up"))
	})
	must.Get(n.Transfer.Fork(ctx, from, client.Fork{}))
}
