package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

const (
	// retryFor is how long a command follows its session. It outlasts a failover together with an election.
	retryFor = 30 * time.Second
	// retryEvery separates the attempts to reach a session whose owner is changing.
	retryEvery = 50 * time.Millisecond
)

// Store carries what is too large for a message, and knows where each session last worked.
type Store interface {
	actors.Objects
	DeleteObject(ctx context.Context, sessionID, name string) error
	LastNode(sessionID string) string
}

// router takes a command to the node that runs its session, or should.
type router struct {
	conn    *nats.Conn
	prefix  string
	self    events.NodeID
	members *members
	store   Store
	local   Local
	subs    []*nats.Subscription
}

// listen starts to take commands from the other nodes.
func (r *router) listen() error {
	for subject, handle := range map[string]func(*nats.Msg){
		r.inbox(r.self): r.serve,
		r.prefix + ".events.*." + string(events.TypeSessionRecovered): r.evictIfTaken,
		r.prefix + ".events.*." + string(events.TypeSessionClaimed):   r.evictIfTaken,
	} {
		sub, err := r.conn.Subscribe(subject, func(msg *nats.Msg) { go handle(msg) })
		if err != nil {
			return err
		}
		r.subs = append(r.subs, sub)
	}
	// The news of a takeover is lost with a connection, so the journal is asked after each new one.
	reconnected := r.conn.ReconnectHandler()
	r.conn.SetReconnectHandler(func(conn *nats.Conn) {
		if reconnected != nil {
			reconnected(conn)
		}
		go r.local.Supervisor.EvictTaken()
	})
	return nil
}

// stopListening stops taking commands.
func (r *router) stopListening() {
	for _, sub := range r.subs {
		_ = sub.Unsubscribe() // it fails only on a closed connection
	}
}

// evictIfTaken stops the tools of a session that another node has taken, without waiting for the fence.
func (r *router) evictIfTaken(msg *nats.Msg) {
	var e events.Event
	if e.UnmarshalJSON(msg.Data) == nil && e.Node != r.self {
		_ = r.local.Supervisor.Evict(context.Background(), e.SessionID) // only its context can fail it
	}
}

// Send is the supervisor's Send, for a session anywhere in the cluster.
//
// It tries this node first or, if the command may lead to work, the best node for that.
// A node that does not own the session names the one that does, and the command goes there
// next. While a dead owner is being replaced that leads in circles, so after two hops the
// attempts are spaced out, until retryFor has passed.
func (r *router) Send(ctx context.Context, sessionID, key string, command session.Command) (session.Result, error) {
	// An answer can be lost on the way, so whatever is forwarded has a key and can be sent again.
	forwardKey, at := key, r.self
	if (session.StartsWork(command) || endsWait(command)) && !r.local.Supervisor.Runs(sessionID) {
		at = cmp.Or(r.members.place(r.store.LastNode(sessionID)), r.self)
	}
	for hops, giveUp := 1, time.Now().Add(retryFor); ; hops++ {
		var result session.Result
		var err error
		if at == r.self {
			result, err = r.local.Supervisor.Send(ctx, sessionID, forwardKey, command)
		} else {
			forwardKey = cmp.Or(forwardKey, rand.Text())
			result, err = r.forward(ctx, at, sessionID, forwardKey, command)
		}
		result.Repeated = result.Repeated && key != ""
		if at, err = r.redirect(at, command, err); at == "" {
			return result, err
		}
		if time.Now().After(giveUp) {
			return result, refusal.New(refusal.Unavailable, "the session's node cannot be reached: %v", err)
		}
		if hops > 2 {
			if err := clock.Sleep(ctx, retryEvery); err != nil {
				return result, err
			}
		}
	}
}

func endsWait(command session.Command) bool {
	switch command.(type) {
	case session.Signal, session.Decide, session.Report, session.ResumeWithParent:
		return true
	}
	return false
}

// redirect says where to try next after a node's err, or "" if this is the answer.
func (r *router) redirect(from events.NodeID, command session.Command, err error) (events.NodeID, error) {
	if elsewhere, ok := errors.AsType[*actors.ElsewhereError](err); ok {
		if elsewhere.Owner == "" && r.members.Down(elsewhere.Pin) {
			return "", refusal.New(refusal.Unavailable, "the session is pinned to node %s, which has its workdir and is down", elsewhere.Pin)
		}
		return cmp.Or(elsewhere.Owner, r.members.find(elsewhere.Pin), r.self), err
	}
	if errors.Is(err, errUnanswered) {
		return r.self, err
	}
	// A draining node takes up no session, but another will. If all are full, this one queues it.
	cause, refused := errors.AsType[*refusal.Error](err)
	if _, creates := command.(session.Create); refused && cause.Kind == refusal.Unavailable && !creates {
		if next := r.members.place(""); next != "" || from == r.self {
			return next, err
		}
		return r.self, err
	}
	return "", err
}

// Evict stops a session on every node that answers. The fence deals with the rest.
func (r *router) Evict(ctx context.Context, sessionID string) error {
	var asking sync.WaitGroup
	for _, node := range r.members.Nodes() {
		if node.ID != r.self {
			asking.Go(func() { _, _ = r.call(ctx, node.ID, call{SessionID: sessionID}, answerWithin) })
		}
	}
	asking.Wait()
	return r.local.Supervisor.Evict(ctx, sessionID)
}
