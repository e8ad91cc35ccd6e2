package journal

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A republished message can be lost, to a new subscription or in an election. The next
// one shows the gap; in case none comes, a tail that hears nothing looks for itself.
const (
	firstLook   = 250 * time.Millisecond
	slowestLook = 4 * time.Second
)

// lane is a reader's place in one stream, or in one session's events.
type lane struct {
	*stream
	filter string
	at     Position
}

// wholeStream is a lane over everything in s.
func wholeStream(s *stream, at Position) *lane { return &lane{s, everything, at} }

// ahead yields what is stored behind the lane's place.
func (l *lane) ahead(ctx context.Context) iter.Seq2[message, error] {
	if l.filter == everything {
		return l.scan(ctx, l.at)
	}
	return l.scanEvents(ctx, l.filter, l.at)
}

// precedes reports whether msg, republished from position at, is surely the lane's next.
func (l *lane) precedes(msg *nats.Msg, at Position) bool {
	return at == l.at+1 || msg.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader) == l.filter &&
		positionIn(msg, jetstream.ExpectedLastSubjSeqHeader) == l.at
}

// tail hands over each message of its lanes once and in order: what is stored, then what
// comes. It needs no consumer, so the server keeps nothing for it but a subscription.
type tail struct {
	// feed is where the lanes' streams republish.
	feed  string
	lanes []*lane
	// each is given the messages, and caughtUp is called whenever every lane has been read to its end.
	each     func(*lane, message) error
	caughtUp func() error
}

// run returns when ctx ends or a callback fails. It outlasts any outage.
func (t tail) run(ctx context.Context, h *hub) error {
	w, err := h.watch(t.feed)
	if err != nil {
		return err
	}
	defer h.unwatch(t.feed, w)
	for quiet := firstLook; ; quiet = min(2*quiet, slowestLook) {
		err := t.catchUp(ctx)
		if err == nil {
			err = t.listen(ctx, w, quiet)
		}
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
	}
}

func (t tail) catchUp(ctx context.Context) error {
	for _, l := range t.lanes {
		if err := t.read(ctx, l); err != nil {
			return err
		}
	}
	if t.caughtUp == nil {
		return nil
	}
	return t.caughtUp()
}

func (t tail) read(ctx context.Context, l *lane) error {
	for m, err := range l.ahead(ctx) {
		if err == nil {
			err = t.advance(l, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tail) advance(l *lane, m message) error {
	err := t.each(l, m)
	if err == nil {
		l.at = m.position
	}
	return err
}

// listen takes messages from the feed until it is time to look at the streams.
func (t tail) listen(ctx context.Context, w *watcher, quiet time.Duration) error {
	look := time.NewTimer(quiet)
	defer look.Stop()
	for {
		select {
		case msg := <-w.messages:
			if err := t.hear(ctx, msg); err != nil {
				return err
			}
		case <-w.alerts:
			return nil
		case <-look.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t tail) hear(ctx context.Context, msg *nats.Msg) error {
	name := msg.Header.Get(jetstream.StreamHeader)
	i := slices.IndexFunc(t.lanes, func(l *lane) bool { return l.name == name })
	m, _ := messageIn(msg) // what is no stored message has the position zero
	switch {
	case i < 0 || m.position <= t.lanes[i].at:
		return nil
	case t.lanes[i].precedes(msg, m.position):
		return t.advance(t.lanes[i], m)
	}
	return t.read(ctx, t.lanes[i])
}
