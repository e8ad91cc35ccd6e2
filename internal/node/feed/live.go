package feed

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"harness-node/events"
)

// deltaBuffer is how many deltas wait for a slow watcher before it misses some.
const deltaBuffer = 256

// Live carries streamed text from sessions to their watchers, over the bus.
//
// A watcher that comes in the middle of a reply asks all nodes for a replay, and the session's
// owner publishes the text so far. That takes the same way as the deltas, and so keeps its place among them.
type Live struct {
	conn   *nats.Conn
	prefix string
	// open means that others can subscribe, so that the node cannot tell who listens.
	open bool

	mu sync.RWMutex
	// watchers counts this node's own by session. Those of all sessions count under "".
	watchers map[string]int
}

// NewLive returns a Live on a connection. open says whether anyone outside this process can subscribe.
func NewLive(conn *nats.Conn, prefix string, open bool) *Live {
	return &Live{conn: conn, prefix: prefix, open: open, watchers: map[string]int{}}
}

func (l *Live) subject(session string) string { return l.prefix + ".live." + session }

func (l *Live) askSubject() string { return l.prefix + ".nodes.replay" }

func (l *Live) replaySubject(session string) string { return l.prefix + ".nodes.replayed." + session }

// Watched reports whether anyone may be listening to a session, so that it need not build deltas for nobody.
func (l *Live) Watched(sessionID string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.open || l.watchers[sessionID]+l.watchers[""] > 0
}

// Publish sends a delta to whoever is listening now.
func (l *Live) Publish(delta events.Delta) { l.publish(l.subject(delta.SessionID), delta) }

func (l *Live) publish(subject string, delta events.Delta) {
	if data, err := json.Marshal(&delta, jsontext.AllowInvalidUTF8(true)); err == nil {
		_ = l.conn.Publish(subject, data) // the stored message makes up for a lost delta
	}
}

// ServeReplays answers late watchers, on any node, for as long as the connection lasts.
func (l *Live) ServeReplays(soFar func(sessionID string, publish func(events.Delta))) error {
	_, err := l.conn.Subscribe(l.askSubject(), func(msg *nats.Msg) {
		soFar(string(msg.Data), func(whole events.Delta) { l.publish(l.replaySubject(whole.SessionID), whole) })
	})
	return err
}

// watch gives the deltas of one session, each reply from its start, until ctx ends.
// With "" it gives those of all sessions, from now on.
func (l *Live) watch(ctx context.Context, session string) (<-chan Update, error) {
	subjects := []string{l.subject("*")}
	if session != "" {
		subjects = []string{l.subject(session), l.replaySubject(session)}
	}
	heard, deltas := make(chan *nats.Msg, deltaBuffer), make(chan Update, deltaBuffer)
	for _, subject := range subjects {
		sub, err := l.conn.ChanSubscribe(subject, heard)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() }) // it fails only on a closed connection
	}
	l.count(session, 1)
	reply := joiner{ask: func() { _ = l.conn.Publish(l.askSubject(), []byte(session)) }} // as with a lost delta
	go func() {
		defer l.count(session, -1)
		if session != "" {
			reply.ask()
		}
		for {
			select {
			case msg := <-heard:
				// Whoever else can publish here must not be able to put a line break in a stream.
				data := jsontext.Value(msg.Data)
				var delta events.Delta
				switch {
				case data.Compact() != nil:
				case session == "":
					offer(deltas, Update{JSON: data})
				case json.Unmarshal(data, &delta) == nil && reply.admits(delta, msg.Subject != subjects[0]):
					offer(deltas, Update{JSON: data, after: delta.After})
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return deltas, nil
}

// joiner keeps a watcher from getting the middle of a reply without its start, or its start twice.
type joiner struct {
	ask func()
	// joined is the attempt whose start the watcher has, and asked the last one that it lacked.
	joined, asked string
}

func (j *joiner) admits(delta events.Delta, replayed bool) bool {
	switch {
	case delta.Attempt == j.joined:
		return !replayed
	case !delta.Continues:
		j.joined = delta.Attempt
		return true
	case delta.Attempt != j.asked: // its start may have been lost with a connection
		j.asked = delta.Attempt
		j.ask()
	}
	return false
}

func (l *Live) count(session string, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers[session] += change; l.watchers[session] == 0 {
		delete(l.watchers, session)
	}
}

// offer sends v unless that would block.
func offer[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}
