package journal

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
)

// A watcher's queue bounds what a stalled reader holds. What does not fit is read from the stream.
const (
	queuedMessages = 128
	maxQueuedBytes = 64 << 10
)

// hub shares one subscription among all who watch a subject.
type hub struct {
	nc    *nats.Conn
	mu    sync.RWMutex
	feeds map[string]*feed
}

type feed struct {
	sub      *nats.Subscription
	watchers map[*watcher]struct{}
}

// watcher gets the messages on a subject, but may miss some.
type watcher struct {
	messages chan *nats.Msg
	// alerts says that the stream may hold more than messages shows.
	alerts chan struct{}
}

func newHub(nc *nats.Conn) *hub { return &hub{nc: nc, feeds: map[string]*feed{}} }

func (h *hub) watch(subject string) (*watcher, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[subject]
	if f == nil {
		f = &feed{watchers: map[*watcher]struct{}{}}
		var err error
		if f.sub, err = h.nc.Subscribe(subject, func(msg *nats.Msg) { h.deliver(f, msg) }); err != nil {
			return nil, err
		}
		h.feeds[subject] = f
	}
	w := &watcher{make(chan *nats.Msg, queuedMessages), make(chan struct{}, 1)}
	f.watchers[w] = struct{}{}
	return w, nil
}

func (h *hub) unwatch(subject string, w *watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[subject]
	if delete(f.watchers, w); len(f.watchers) == 0 {
		_ = f.sub.Unsubscribe() // it fails only on a closed connection
		delete(h.feeds, subject)
	}
}

func (h *hub) deliver(f *feed, msg *nats.Msg) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if len(msg.Data) > maxQueuedBytes {
		f.alert()
		return
	}
	for w := range f.watchers {
		select {
		case w.messages <- msg:
		default:
			w.alert()
		}
	}
}

// alert has those who watch subject look at their streams.
func (h *hub) alert(subject string) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if f := h.feeds[subject]; f != nil {
		f.alert()
	}
}

func (h *hub) alertOnReconnect(ctx context.Context) {
	reconnected := h.nc.StatusChanged(nats.CONNECTED)
	defer h.nc.RemoveStatusListener(reconnected)
	for {
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
		}
		h.mu.RLock()
		for _, f := range h.feeds {
			f.alert()
		}
		h.mu.RUnlock()
	}
}

func (f *feed) alert() {
	for w := range f.watchers {
		w.alert()
	}
}

func (w *watcher) alert() {
	select {
	case w.alerts <- struct{}{}:
	default:
	}
}
