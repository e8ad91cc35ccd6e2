// Package feed streams what sessions do to readers: stored events from the journal,
// and the text that a model is still writing.
package feed

import (
	"context"
	"sync"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/node/store"
)

// feedBuffer lets a reader take several updates in one write.
const feedBuffer = 32

// Update is the JSON of an event, or of a delta, which has no Cursor. Readers share it and must not change it.
type Update struct {
	Cursor string
	JSON   []byte
	// Large stands in for the JSON of a large event.
	Large *Large
	// after is the seq of the event that a delta must not overtake.
	after uint64
}

// IsDelta reports whether the update is streamed text, and not a stored event.
func (u Update) IsDelta() bool { return u.Cursor == "" }

// Feed is a stream of events. A reader that falls behind holds up nobody, and
// catches up from the journal; it misses only deltas.
type Feed struct {
	// Start is the cursor that the feed begins behind.
	Start string
	// Updates is closed when the feed ends, at the latest with its context.
	Updates <-chan Update
	err     error
}

// Err says why the feed ended, once Updates is closed. It is nil after the last stored event.
func (f *Feed) Err() error { return f.err }

// Service starts feeds.
type Service struct {
	Store store.Store
	Live  *Live

	inspecting sync.Mutex
}

// Follow starts a feed of one session or of all, which lasts until ctx ends.
//
// Stored events come from the journal, at the reader's own pace. Deltas come from the bus.
// That is the faster way, so in a feed of one session each waits for the events that were stored
// before the feed or its reply began. Streamed text then never lands in history, or ahead of its prompt.
func (s *Service) Follow(ctx context.Context, stream client.Stream) (*Feed, error) {
	open := s.sessionSource
	if stream.Session == "" {
		open = s.storeSource
	}
	from, err := open(ctx, stream)
	if err != nil {
		return nil, err
	}
	if from.types, err = events.SelectTypes(events.Types(), stream.Types); err != nil {
		return nil, request.Invalid("type: %v", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var deltas <-chan Update
	if stream.Live && !stream.StoredOnly {
		if deltas, err = s.Live.watch(ctx, stream.Session); err != nil {
			cancel()
			return nil, err
		}
	}
	updates := make(chan Update, feedBuffer)
	feed := &Feed{Start: from.start, Updates: updates}
	go func() {
		defer close(updates)
		var relay sync.WaitGroup
		sent := newProgress(from.after)
		if deltas != nil {
			relay.Go(func() { forward(ctx, deltas, updates, sent, from.last) })
		}
		feed.err = s.copyEvents(ctx, from, updates, sent)
		cancel()
		relay.Wait()
	}()
	return feed, nil
}

// forward passes on each delta once the events before it, and those up to last, have been sent.
func forward(ctx context.Context, deltas <-chan Update, to chan<- Update, sent *progress, last uint64) {
	for {
		select {
		case delta := <-deltas:
			if sent.await(ctx, max(delta.after, last)) {
				put(ctx, to, delta)
			}
		case <-ctx.Done():
			return
		}
	}
}

func put(ctx context.Context, to chan<- Update, update Update) bool {
	select {
	case to <- update:
		return true
	case <-ctx.Done():
		return false
	}
}
