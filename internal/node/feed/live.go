package feed

import (
	"cmp"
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

// Watched reports whether anyone may be listening to a session, so that it need not build deltas for nobody.
func (l *Live) Watched(sessionID string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.open || l.watchers[sessionID]+l.watchers[""] > 0
}

// Publish sends a delta to whoever is listening now.
func (l *Live) Publish(delta events.Delta) {
	if data, err := json.Marshal(&delta, jsontext.AllowInvalidUTF8(true)); err == nil {
		_ = l.conn.Publish(l.subject(delta.SessionID), data) // the stored message makes up for a lost delta
	}
}

// watch gives the deltas of one session, or with "" of all, until ctx ends.
func (l *Live) watch(ctx context.Context, session string) (<-chan Update, error) {
	deltas := make(chan Update, deltaBuffer)
	sub, err := l.conn.Subscribe(l.subject(cmp.Or(session, "*")), func(msg *nats.Msg) {
		// Whoever else can publish here must not be able to put a line break in a stream.
		if data := jsontext.Value(msg.Data); data.Compact() == nil {
			offer(deltas, Update{JSON: data})
		}
	})
	if err != nil {
		return nil, err
	}
	l.count(session, 1)
	context.AfterFunc(ctx, func() {
		_ = sub.Unsubscribe() // it fails only on a closed connection
		l.count(session, -1)
	})
	return deltas, nil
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
