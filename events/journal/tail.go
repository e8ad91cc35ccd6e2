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
// one shows the gap; in case none comes, a tail that hears nothing polls the stream.
const (
	minPoll = 250 * time.Millisecond
	maxPoll = 4 * time.Second
)

// reader is a position in one stream, or in one session's events.
type reader struct {
	*stream
	filter string
	at     Position
}

// wholeStreamReader reads everything in s.
func wholeStreamReader(s *stream, at Position) *reader { return &reader{s, everything, at} }

// unreadMessages yields what is stored after the reader's place.
func (r *reader) unreadMessages(ctx context.Context) iter.Seq2[message, error] {
	if r.filter == everything {
		return r.scan(ctx, r.at)
	}
	return r.scanEvents(ctx, r.filter, r.at)
}

// isNext reports whether msg, republished from position at, is certain to be the reader's
// next message. It is if it directly follows in the stream, or if its fence names the
// reader's position.
func (r *reader) isNext(msg *nats.Msg, at Position) bool {
	return at == r.at+1 || msg.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader) == r.filter &&
		positionIn(msg, jetstream.ExpectedLastSubjSeqHeader) == r.at
}

// tail hands over each message of its readers once and in order: what is stored, then what
// comes. It needs no consumer, so the server keeps nothing for it but a subscription.
type tail struct {
	// feed is where the readers' streams republish.
	feed    string
	readers []*reader
	// each is given the messages, and caughtUp is called whenever every reader has been read to its end.
	each     func(*reader, message) error
	caughtUp func() error
}

// run returns when ctx ends or a callback fails. It outlasts any outage.
//
// It subscribes before it reads, so that a message stored in between is seen at least
// once, and each reader's position filters out the repeats. The subscription only saves
// time. The stream is the truth, and is read again after a gap, an alert or a silence.
func (t tail) run(ctx context.Context, h *hub) error {
	w, err := h.watch(t.feed)
	if err != nil {
		return err
	}
	defer h.unwatch(t.feed, w)
	for pollAfter := minPoll; ; pollAfter = min(2*pollAfter, maxPoll) {
		err := t.catchUp(ctx)
		if err == nil {
			err = t.listen(ctx, w, pollAfter)
		}
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
	}
}

func (t tail) catchUp(ctx context.Context) error {
	for _, r := range t.readers {
		if err := t.read(ctx, r); err != nil {
			return err
		}
	}
	if t.caughtUp == nil {
		return nil
	}
	return t.caughtUp()
}

func (t tail) read(ctx context.Context, r *reader) error {
	for m, err := range r.unreadMessages(ctx) {
		if err == nil {
			err = t.advance(r, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tail) advance(r *reader, m message) error {
	err := t.each(r, m)
	if err == nil {
		r.at = m.position
	}
	return err
}

// listen takes messages from the feed until it is time to look at the streams.
func (t tail) listen(ctx context.Context, w *watcher, pollAfter time.Duration) error {
	poll := time.NewTimer(pollAfter)
	defer poll.Stop()
	for {
		select {
		case msg := <-w.messages:
			if err := t.handleRepublished(ctx, msg); err != nil {
				return err
			}
		case <-w.alerts:
			return nil
		case <-poll.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// handleRepublished takes a message from the subscription. It ignores one that was
// delivered already, delivers the next one, and fills a gap from the stream.
func (t tail) handleRepublished(ctx context.Context, msg *nats.Msg) error {
	name := msg.Header.Get(jetstream.StreamHeader)
	i := slices.IndexFunc(t.readers, func(r *reader) bool { return r.name == name })
	m, _ := messageIn(msg) // what is no stored message has the position zero
	switch {
	case i < 0 || m.position <= t.readers[i].at:
		return nil
	case t.readers[i].isNext(msg, m.position):
		return t.advance(t.readers[i], m)
	}
	return t.read(ctx, t.readers[i])
}
