package actors

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"harness-node/events"
	"harness-node/providers"
)

// liveInterval is the least time between two deltas of one session.
const liveInterval = 50 * time.Millisecond

// liveText coalesces the streamed output of one model call. While nobody watches, the
// text gathers unsent, so that a watcher who comes late gets it from its start.
type liveText struct {
	publish func(events.Delta)
	watched func() bool
	header  events.Delta

	mu              sync.Mutex
	text, reasoning strings.Builder
	// gathering is set from each delta until the next may be sent.
	gathering *time.Timer
	sent      bool
}

func newLiveText(env taskEnv) *liveText {
	if env.Live == nil {
		return nil
	}
	watches, id := env.Watched, env.sessionID
	watched := func() bool { return watches == nil || watches(id) }
	return &liveText{publish: env.Live, watched: watched, header: events.Delta{SessionID: env.sessionID, Attempt: rand.Text()[:10]}}
}

func (l *liveText) add(piece providers.Delta) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.WriteString(piece.Text)
	l.reasoning.WriteString(piece.Reasoning)
	if l.gathering == nil {
		l.sendAndGather()
	}
}

func (l *liveText) sendAndGather() {
	if l.gathering = nil; l.send() {
		l.gathering = time.AfterFunc(liveInterval, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.sendAndGather()
		})
	}
}

// send reports whether there was anything to send, and anyone to send it to.
func (l *liveText) send() bool {
	if !l.watched() {
		return false
	}
	delta := l.header
	if delta.Text, delta.Reasoning = l.text.String(), l.reasoning.String(); delta == l.header {
		return false
	}
	l.text.Reset()
	l.reasoning.Reset()
	l.publish(delta)
	l.sent = true
	return true
}

// end sends the rest of a reply, and withdraws one that did not arrive whole.
func (l *liveText) end(arrived bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gathering != nil {
		l.gathering.Stop()
	}
	if l.send(); l.sent && !arrived {
		l.header.Withdrawn = true
		l.publish(l.header)
	}
}
