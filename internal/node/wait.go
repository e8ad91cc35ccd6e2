package node

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/client"
)

const (
	// maxWait bounds a long poll. A longer one ends then, as at any timeout.
	maxWait = time.Hour
	// lookAgain covers what no event announces: a deletion, or an event lost in a reconnection.
	lookAgain = 5 * time.Second
)

// Wait returns where a session stands once until is reached, or else at the timeout.
// It keeps no actor in memory.
func (n *Node) Wait(ctx context.Context, id string, until client.Until, timeout time.Duration) (client.Standing, error) {
	if err := checkID(id); err != nil {
		return client.Standing{}, err
	}
	if until = cmp.Or(until, client.UntilIdle); until != client.UntilIdle && until != client.UntilGoalDone {
		return client.Standing{}, invalid("until: must be %q or %q", client.UntilIdle, client.UntilGoalDone)
	}
	// A channel costs no goroutine. Should it ever overflow, what it holds still ends the wait.
	changed := make(chan *nats.Msg, 32)
	// Two tokens match every type but "message", which is the commonest and ends no wait.
	sub, err := n.conn.ChanSubscribe(n.journal.Prefix()+".events."+id+".*.*", changed)
	if err != nil {
		return client.Standing{}, err
	}
	defer unsubscribe(sub)

	for end := time.Now().Add(min(timeout, maxWait)); ; {
		session, err := n.Session(ctx, id)
		standing := client.Standing{State: session.State, Goal: session.Goal}
		if err != nil || until.Reached(standing) || !time.Now().Before(end) {
			return standing, err
		}
		select {
		case <-changed:
			for len(changed) > 0 {
				<-changed
			}
		case <-time.After(min(time.Until(end), lookAgain)):
		case <-ctx.Done():
			return standing, context.Cause(ctx)
		}
	}
}

// offer sends v unless that would block.
func offer[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}

func unsubscribe(sub *nats.Subscription) {
	_ = sub.Unsubscribe() // it fails only on a closed connection
}
