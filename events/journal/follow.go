package journal

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
)

// errStopped unwinds a tail whose caller has left its loop.
var errStopped = errors.New("the reader left")

// Follow yields the session's events with a seq above afterSeq, and then each new one,
// with no gap or repeat. It ends with ctx's error, or with ErrNotFound if the session is
// unknown or gets deleted. Followers share a record's Data, and must not change it.
func (j *Journal) Follow(ctx context.Context, sessionID string, afterSeq uint64, options ...ReadOption) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := j.follow(ctx, sessionID, afterSeq, options, yield); !errors.Is(err, errStopped) {
			yield(Record{}, err)
		}
	}
}

func (j *Journal) follow(ctx context.Context, sessionID string, afterSeq uint64, options []ReadOption, yield func(Record, error) bool) error {
	s, err := j.locateVisible(ctx, sessionID)
	if err != nil {
		return err
	}
	start, err := j.eventOr(ctx, s, func() (message, error) { return s.seek(ctx, max(1, afterSeq)) })
	if err != nil {
		return err
	}
	if afterSeq == 0 { // a packed session has its first event in no stream that could be followed
		first, err := j.record(ctx, s.events, start, options...)
		if err != nil {
			return err
		} else if !yield(first, nil) {
			return errStopped
		}
		afterSeq = 1
	}
	if start.position == 0 {
		start = message{}
	}
	seq := seqIn(start.data)
	return tail{
		feed:      j.sessionFeed(sessionID),
		bookmarks: []*bookmark{{s.events, s.eventFilter(), start.position}},
		each: func(b *bookmark, m message) error {
			record, err := j.record(ctx, b.stream, m, options...)
			switch {
			case err != nil:
				return err
			case record.Seq != seq+1:
				return ErrNotFound // deleted under us, and perhaps made anew
			case record.Seq > afterSeq && !yield(record, nil):
				return errStopped
			}
			seq++
			return nil
		},
		caughtUp: func() error {
			if j.indexCache.listed(s.key) {
				return nil
			}
			_, err := j.Last(ctx, sessionID, ByReference)
			return err
		},
	}.run(ctx, j.hub)
}

// sessionFeed is where a session's events are republished.
func (j *Journal) sessionFeed(sessionID string) string {
	return j.prefix + ".events." + sessionID + ".>"
}

// Cursors that FollowAll takes besides its own.
const (
	FromNow       = ""
	FromBeginning = "0"
)

// Item is a record, with the cursor from which FollowAll goes on after it.
type Item struct {
	Record
	Cursor string
}

// FollowAll yields the events of all sessions after cursor, each session's in order,
// until ctx ends. FromNow is fixed before it returns. A bad cursor gives ErrBadCursor.
func (j *Journal) FollowAll(ctx context.Context, cursor string, options ...ReadOption) (iter.Seq2[Item, error], error) {
	bookmarks, err := j.bookmarksAt(ctx, cursor)
	if err != nil {
		return nil, err
	}
	return func(yield func(Item, error) bool) {
		each := j.yieldItems(ctx, bookmarks, options, yield)
		if err := (tail{feed: j.prefix + ".events.>", bookmarks: bookmarks, each: each}).run(ctx, j.hub); !errors.Is(err, errStopped) {
			yield(Item{}, err)
		}
	}, nil
}

func (j *Journal) bookmarksAt(ctx context.Context, cursor string) (bookmarks []*bookmark, err error) {
	positions := make([]Position, len(j.partitions))
	if cursor != FromNow && cursor != FromBeginning {
		if positions, err = parseCursor(cursor, len(j.partitions)); err != nil {
			return nil, err
		}
	}
	for n, p := range j.partitions {
		state, err := p.events.state(ctx, "")
		switch end := Position(state.LastSeq); {
		case err != nil:
			return nil, err
		case positions[n] > end:
			return nil, ErrBadCursor
		case cursor == FromNow:
			positions[n] = end
		}
		bookmarks = append(bookmarks, streamBookmark(p.events, positions[n]))
	}
	return bookmarks, nil
}

// formatCursor writes each bookmark's position as a varint.
func formatCursor(bookmarks []*bookmark) string {
	raw := make([]byte, 0, 64)
	for _, b := range bookmarks {
		raw = binary.AppendUvarint(raw, uint64(b.at))
	}
	return base64.RawURLEncoding.EncodeToString(raw)
}

func parseCursor(cursor string, partitions int) ([]Position, error) {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	positions := make([]Position, partitions)
	for i := range positions {
		at, size := binary.Uvarint(raw)
		if size <= 0 {
			return nil, ErrBadCursor
		}
		positions[i], raw = Position(at), raw[size:]
	}
	if err != nil || len(raw) > 0 {
		return nil, ErrBadCursor
	}
	return positions, nil
}
