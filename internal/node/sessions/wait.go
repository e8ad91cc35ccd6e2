package sessions

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/client"
	"harness-node/internal/node/request"
)

const (
	// maxWait bounds a long poll. A longer one ends then, as at any timeout.
	maxWait = time.Hour
	// lookAgain covers what no event announces: a deletion, or an event lost in a reconnection.
	lookAgain = 5 * time.Second
)

// Wait returns where a session stands once until is reached, or else at the timeout.
// It keeps no actor in memory.
func (s *Service) Wait(ctx context.Context, id string, until client.Until, timeout time.Duration) (*client.Standing, error) {
	if err := request.CheckID(id); err != nil {
		return nil, err
	}
	if until = cmp.Or(until, client.UntilIdle); until != client.UntilIdle && until != client.UntilGoalDone {
		return nil, request.Invalid("until: must be %q or %q", client.UntilIdle, client.UntilGoalDone)
	}
	// A channel costs no goroutine. Should it ever overflow, what it holds still ends the wait.
	changed := make(chan *nats.Msg, 32)
	// Two tokens match every type but "message", which is the commonest and ends no wait.
	sub, err := s.Conn.ChanSubscribe(s.Store.Prefix()+".events."+id+".*.*", changed)
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }() // it fails only on a closed connection

	for end := time.Now().Add(min(timeout, maxWait)); ; {
		standing, reached, err := s.standing(ctx, id, until)
		if err != nil || reached || !time.Now().Before(end) {
			return standing, err
		}
		select {
		case <-changed:
			for len(changed) > 0 {
				<-changed
			}
		case <-time.After(min(time.Until(end), lookAgain)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// standing is apart from Wait so that its copies do not lie on the stack of each client that waits.
func (s *Service) standing(ctx context.Context, id string, until client.Until) (_ *client.Standing, reached bool, _ error) {
	session, err := s.Get(ctx, id)
	if err != nil {
		return nil, false, err
	}
	standing := client.Standing{State: session.State, Goal: session.Goal}
	return &standing, until.Reached(standing), nil
}
