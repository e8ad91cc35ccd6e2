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

// bookmark is how far someone has read in one stream, or in one session's events.
type bookmark struct {
	*stream
	filter string
	at     Position
}

// streamBookmark is a bookmark among all the messages of s.
func streamBookmark(s *stream, at Position) *bookmark { return &bookmark{s, everything, at} }

// unreadMessages yields what is stored after the bookmark.
func (b *bookmark) unreadMessages(ctx context.Context) iter.Seq2[message, error] {
	if b.filter == everything {
		return b.scan(ctx, b.at)
	}
	return b.scanEvents(ctx, b.filter, b.at)
}

// isNext reports whether msg, republished from position at, is certain to be the bookmark's
// next message. It is if it directly follows in the stream, or if its fence names the
// bookmark's position.
func (b *bookmark) isNext(msg *nats.Msg, at Position) bool {
	return at == b.at+1 || msg.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader) == b.filter &&
		positionIn(msg, jetstream.ExpectedLastSubjSeqHeader) == b.at
}

// tail delivers each message after its bookmarks once and in order: first those that are
// stored, then each new one. It needs no JetStream consumer, so the server keeps nothing
// for it but a subscription.
type tail struct {
	// feed is where the bookmarks' streams republish.
	feed      string
	bookmarks []*bookmark
	// each is given the messages, and caughtUp is called whenever every bookmark has reached the end.
	each     func(*bookmark, message) error
	caughtUp func() error
}

// run returns when ctx ends or a callback fails. It outlasts any outage.
//
// It subscribes before it reads, so that a message stored in between is seen at least
// once, and each bookmark's position filters out the repeats. The subscription only saves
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
	for _, b := range t.bookmarks {
		if err := t.read(ctx, b); err != nil {
			return err
		}
	}
	if t.caughtUp == nil {
		return nil
	}
	return t.caughtUp()
}

func (t tail) read(ctx context.Context, b *bookmark) error {
	for m, err := range b.unreadMessages(ctx) {
		if err == nil {
			err = t.advance(b, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tail) advance(b *bookmark, m message) error {
	err := t.each(b, m)
	if err == nil {
		b.at = m.position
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
	i := slices.IndexFunc(t.bookmarks, func(b *bookmark) bool { return b.name == name })
	m, _ := messageIn(msg) // what is no stored message has the position zero
	switch {
	case i < 0 || m.position <= t.bookmarks[i].at:
		return nil
	case t.bookmarks[i].isNext(msg, m.position):
		return t.advance(t.bookmarks[i], m)
	}
	return t.read(ctx, t.bookmarks[i])
}
