package node

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"

	"harness-node/client"
	"harness-node/events/journal"
)

// feedBuffer lets a reader take several updates in one write.
const feedBuffer = 32

// Update is the JSON of an event, or of a delta, which has no Cursor. Readers share it and must not change it.
type Update struct {
	Cursor string
	JSON   []byte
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

// source is where a feed's events come from.
type source struct {
	start  string
	events iter.Seq2[journal.Item, error]
	// backlog is how many of them are known to be stored already.
	backlog uint64
}

// Follow starts a feed, which lasts until ctx ends.
func (n *Node) Follow(ctx context.Context, s client.Stream) (*Feed, error) {
	open := n.sessionSource
	if s.Session == "" {
		open = n.storeSource
	}
	from, err := open(ctx, s)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var deltas <-chan Update
	if s.Live && !s.StoredOnly {
		if deltas, err = n.live.watch(ctx, s.Session); err != nil {
			cancel()
			return nil, err
		}
	}
	updates := make(chan Update, feedBuffer)
	feed := &Feed{Start: from.start, Updates: updates}
	go func() {
		defer close(updates)
		var relay sync.WaitGroup
		// Deltas wait for the backlog, so that they never land in the middle of history.
		feed.err = from.copyTo(ctx, updates, func() {
			if deltas != nil {
				relay.Go(func() { forward(ctx, deltas, updates) })
			}
		})
		cancel()
		relay.Wait()
	}()
	return feed, nil
}

func (s source) copyTo(ctx context.Context, updates chan<- Update, caughtUp func()) error {
	if s.backlog == 0 {
		caughtUp()
	}
	var sent uint64
	for item, err := range s.events {
		if err != nil {
			return err
		}
		if !put(ctx, updates, Update{cmp.Or(item.Cursor, strconv.FormatUint(item.Seq, 10)), item.Data}) {
			return ctx.Err()
		}
		if sent++; sent == s.backlog {
			caughtUp()
		}
	}
	return nil
}

func forward(ctx context.Context, from <-chan Update, to chan<- Update) {
	for {
		select {
		case update := <-from:
			put(ctx, to, update)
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

func (n *Node) sessionSource(ctx context.Context, s client.Stream) (source, error) {
	last, err := n.journal.Last(ctx, s.Session)
	if errors.Is(err, journal.ErrNotFound) {
		return source{}, noSession(s.Session)
	} else if err != nil {
		return source{}, err
	}
	after := last.Seq
	if s.From != client.FromNow {
		if after, err = strconv.ParseUint(cmp.Or(s.From, "0"), 10, 64); err != nil {
			return source{}, invalid("from: must be the seq of an event, or %q", client.FromNow)
		}
	}
	backlog := last.Seq - min(after, last.Seq)
	return source{strconv.FormatUint(after, 10), func(yield func(journal.Item, error) bool) {
		if s.StoredOnly && backlog == 0 {
			return
		}
		for record, err := range n.journal.Follow(ctx, s.Session, after) {
			if !yield(journal.Item{Record: record}, err) || s.StoredOnly && record.Seq == last.Seq {
				return
			}
		}
	}, backlog}, nil
}

func (n *Node) storeSource(ctx context.Context, s client.Stream) (_ source, err error) {
	cursor := cmp.Or(s.From, journal.FromBeginning)
	if s.From == client.FromNow {
		if cursor, err = n.journal.End(ctx); err != nil {
			return source{}, err
		}
	}
	read := n.journal.FollowAll
	if s.StoredOnly {
		read = n.journal.ReadAll
	}
	items, err := read(ctx, cursor)
	if errors.Is(err, journal.ErrBadCursor) {
		err = invalid("from: without a session, it must be an id that this stream sent, 0 or %q", client.FromNow)
	}
	return source{start: cursor, events: items}, err
}
