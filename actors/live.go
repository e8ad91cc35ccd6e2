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

// liveText coalesces the streamed output of one model call. It keeps all
// of it, so that a watcher who comes late can be given it from its start.
type liveText struct {
	publish func(events.Delta)
	watched func() bool
	header  events.Delta

	mu              sync.Mutex
	text, reasoning strings.Builder
	// textSent and reasoningSent count the bytes that have been published.
	textSent, reasoningSent int
	// gathering is set from each delta until the next may be sent.
	gathering *time.Timer
	ended     bool
}

func newLiveText(env *taskEnv) *liveText {
	if env.Live == nil {
		return nil
	}
	watches, id := env.Watched, env.sessionID
	watched := func() bool { return watches == nil || watches(id) }
	return &liveText{publish: env.Live, watched: watched, header: events.Delta{SessionID: env.sessionID, After: env.seq}}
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
	if l.header.Attempt == "" {
		l.header.Attempt = rand.Text()[:10]
	}
	delta := l.header
	if delta.Text, delta.Reasoning = l.text.String()[l.textSent:], l.reasoning.String()[l.reasoningSent:]; delta == l.header {
		return false
	}
	l.publish(delta)
	l.textSent, l.reasoningSent, l.header.Continues = l.text.Len(), l.reasoning.Len(), true
	return true
}

// end sends the rest of a reply, and withdraws one that did not arrive whole.
func (l *liveText) end(arrived bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; l.gathering != nil {
		l.gathering.Stop()
	}
	if l.send(); l.header.Continues && !arrived {
		l.header.Withdrawn = true
		l.publish(l.header)
	}
}

// ReplySoFar gives publish all that the session's model has written of its reply, if
// it is writing one on this node. The next delta comes after that, and continues it.
func (s *Supervisor) ReplySoFar(sessionID string, publish func(events.Delta)) {
	h := s.find(sessionID)
	if h == nil {
		return
	}
	l := h.writing.Load()
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	if l.send(); l.header.Continues {
		whole := l.header
		whole.Text, whole.Reasoning, whole.Continues = l.text.String()[:l.textSent], l.reasoning.String()[:l.reasoningSent], false
		publish(whole)
	}
}
