package actors

import (
	"crypto/rand"
	"strings"
	"time"

	"harness-node/events"
	"harness-node/providers"
)

// liveInterval is the least time between two deltas of one session.
const liveInterval = 50 * time.Millisecond

// liveText coalesces the streamed output of one model call. It is nil while nobody watches.
type liveText struct {
	publish         func(events.Delta)
	header          events.Delta
	text, reasoning strings.Builder
	sentAt          time.Time
}

func newLiveText(env taskEnv) *liveText {
	if env.Live == nil || env.Watched != nil && !env.Watched(env.sessionID) {
		return nil
	}
	return &liveText{publish: env.Live, header: events.Delta{SessionID: env.sessionID, Attempt: rand.Text()[:10]}}
}

func (l *liveText) add(piece providers.Delta) {
	if l == nil {
		return
	}
	l.text.WriteString(piece.Text)
	l.reasoning.WriteString(piece.Reasoning)
	if time.Since(l.sentAt) >= liveInterval {
		l.flush()
	}
}

func (l *liveText) flush() {
	if l.text.Len()+l.reasoning.Len() == 0 {
		return
	}
	delta := l.header
	delta.Text, delta.Reasoning, l.sentAt = l.text.String(), l.reasoning.String(), time.Now()
	l.text.Reset()
	l.reasoning.Reset()
	l.publish(delta)
}

// end sends the rest of a reply that arrived, or withdraws one that did not.
func (l *liveText) end(arrived bool) {
	switch {
	case l == nil:
	case arrived:
		l.flush()
	case !l.sentAt.IsZero():
		l.header.Withdrawn = true
		l.publish(l.header)
	}
}
