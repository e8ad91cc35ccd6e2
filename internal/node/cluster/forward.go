package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

const (
	// answerWithin is how long a live node may be silent before a command is taken for lost.
	answerWithin = 5 * time.Second
	// compactWithin is the same for what waits for a model or for a whole workdir.
	compactWithin = time.Hour
	// A body that is too large for a message travels as an object, which these headers name.
	sessionHeader = "Harness-Session"
	objectHeader  = "Harness-Object"
	// diffCall stands in the place of a command's name.
	diffCall = "diff"
)

var errUnanswered = errors.New("no answer came")

// call asks a node to carry out a command, for a diff or, with neither, to evict the session.
type call struct {
	SessionID string         `json:"session_id"`
	Key       string         `json:"key,omitzero"`
	By        string         `json:"by,omitzero"`
	Name      string         `json:"name,omitzero"`
	Command   jsontext.Value `json:"command,omitzero"`
}

// answer holds a result or one of four kinds of error.
type answer struct {
	Result    session.Result         `json:"result,omitzero"`
	Patch     []byte                 `json:"patch,omitempty"`
	Refusal   *refusal.Error         `json:"refusal,omitzero"`
	Elsewhere *actors.ElsewhereError `json:"elsewhere,omitzero"`
	Failure   string                 `json:"failure,omitzero"`
	// Outage says that the failure is journal.ErrUnavailable, which passes.
	Outage bool `json:"outage,omitzero"`
}

func (a answer) with(err error) answer {
	if err != nil && !errors.As(err, &a.Refusal) && !errors.As(err, &a.Elsewhere) {
		a.Failure, a.Outage = err.Error(), errors.Is(err, journal.ErrUnavailable)
	}
	return a
}

func (a answer) err() error {
	switch {
	case a.Refusal != nil:
		return a.Refusal
	case a.Elsewhere != nil:
		return a.Elsewhere
	case a.Outage:
		return journal.ErrUnavailable
	case a.Failure != "":
		return errors.New(a.Failure)
	}
	return nil
}

func (r *router) inbox(node events.NodeID) string { return r.prefix + ".nodes.to." + string(node) }

func (r *router) forward(ctx context.Context, to events.NodeID, sessionID, key string, command session.Command) (session.Result, error) {
	name, data, err := session.EncodeCommand(command)
	if err != nil {
		return session.Result{}, err
	}
	within := answerWithin
	switch command.(type) {
	case session.Compact, session.Revert:
		within = compactWithin
	}
	a, err := r.call(ctx, to, call{SessionID: sessionID, Key: key, By: actors.Sender(ctx), Name: name, Command: data}, within)
	return a.Result, err
}

// Diff fetches the changes to a session's workdir from the node that has it.
func (r *router) Diff(ctx context.Context, node, sessionID string) ([]byte, error) {
	a, err := answer{}, errUnanswered
	if to := r.members.find(node); to != "" {
		a, err = r.call(ctx, to, call{SessionID: sessionID, Name: diffCall}, compactWithin)
	}
	if errors.Is(err, errUnanswered) {
		err = refusal.New(refusal.Unavailable, "the record of the session's workdir is on node %s, which cannot be reached", node)
	}
	return a.Patch, err
}

// call waits for an answer for only as long as the node is alive.
func (r *router) call(ctx context.Context, to events.NodeID, c call, within time.Duration) (answer, error) {
	msg, err := pack(ctx, r, c.SessionID, c)
	if err != nil {
		return answer{}, err
	}
	msg.Subject = r.inbox(to)
	waiting, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	go func() {
		for ticks := time.Tick(retryEvery); r.members.Alive(to); {
			select {
			case <-ticks:
			case <-waiting.Done():
				return
			}
		}
		cancel()
	}()
	reply, err := r.conn.RequestMsgWithContext(waiting, msg)
	if ctx.Err() != nil {
		return answer{}, ctx.Err()
	} else if err != nil {
		r.drop(ctx, msg)
		return answer{}, fmt.Errorf("%w from node %s", errUnanswered, to.Name())
	}
	a, err := unpack[answer](ctx, r, reply)
	if err != nil {
		return answer{}, err
	}
	return a, a.err()
}

func (r *router) serve(msg *nats.Msg) {
	ctx, cancel := context.WithTimeout(context.Background(), compactWithin)
	defer cancel()
	c, err := unpack[call](ctx, r, msg)
	var a answer
	if err == nil {
		a, err = r.handleCall(ctx, c)
	}
	if reply, err := pack(ctx, r, c.SessionID, a.with(err)); err == nil {
		_ = msg.RespondMsg(reply) // without an answer, the sender asks again
	}
}

func (r *router) handleCall(ctx context.Context, c call) (answer, error) {
	if c.Name == diffCall {
		patch, err := r.local.DiffForPeer(ctx, c.SessionID)
		return answer{Patch: patch}, err
	}
	if c.Name == "" {
		return answer{}, r.local.EvictForPeer(ctx, c.SessionID)
	}
	command, err := session.DecodeCommand(c.Name, c.Command)
	if err != nil {
		return answer{}, err
	}
	result, err := r.local.Supervisor.Send(actors.WithSender(ctx, c.By), c.SessionID, c.Key, command)
	return answer{Result: result}, err
}

// pack makes a message of body. One that is too large is stored as an object of the session,
// which the message names and its receiver deletes.
func pack[T call | answer](ctx context.Context, r *router, sessionID string, body T) (*nats.Msg, error) {
	data, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil || int64(len(data)) <= r.conn.MaxPayload() {
		return &nats.Msg{Data: data}, err
	}
	name := "parcel_" + rand.Text()
	msg := &nats.Msg{Header: nats.Header{sessionHeader: {sessionID}, objectHeader: {name}}}
	return msg, r.store.PutObject(ctx, sessionID, name, data)
}

func unpack[T call | answer](ctx context.Context, r *router, msg *nats.Msg) (body T, err error) {
	data := msg.Data
	if name := msg.Header.Get(objectHeader); name != "" {
		defer r.drop(ctx, msg)
		if data, err = r.store.GetObject(ctx, msg.Header.Get(sessionHeader), name); err != nil {
			return body, err
		}
	}
	err = json.Unmarshal(data, &body)
	return body, err
}

// drop deletes a message's object, if it has one. One that stays goes with its session.
func (r *router) drop(ctx context.Context, msg *nats.Msg) {
	if name := msg.Header.Get(objectHeader); name != "" {
		_ = r.store.DeleteObject(ctx, msg.Header.Get(sessionHeader), name)
	}
}
