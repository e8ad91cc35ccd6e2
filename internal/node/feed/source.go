package feed

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
)

// source is where a feed's events come from.
type source struct {
	start  string
	events iter.Seq2[journal.Item, error]
	// In one session's feed, after is the seq that the events begin behind, and last the newest that is stored already.
	after, last uint64
	// types, if set, are the only ones to send.
	types []events.Type
}

// copyEvents sends every event to updates, and notes in sent how far it has got.
func (s *Service) copyEvents(ctx context.Context, from source, updates chan<- Update, sent *progress) error {
	for item, err := range from.events {
		if err != nil {
			return err
		}
		wanted := from.types == nil || slices.Contains(from.types, item.Type)
		if wanted && !s.send(ctx, updates, cmp.Or(item.Cursor, strconv.FormatUint(item.Seq, 10)), item.Record) {
			return ctx.Err()
		}
		sent.reach(item.Seq)
	}
	return nil
}

func (s *Service) sessionSource(ctx context.Context, stream client.Stream) (source, error) {
	last, err := s.Store.Last(ctx, stream.Session, journal.ByReference)
	if errors.Is(err, journal.ErrNotFound) {
		return source{}, request.NoSession(stream.Session)
	} else if err != nil {
		return source{}, err
	}
	after := last.Seq
	if stream.From != client.FromNow {
		if after, err = strconv.ParseUint(cmp.Or(stream.From, "0"), 10, 64); err != nil {
			return source{}, request.Invalid("from: must be the seq of an event, or %q", client.FromNow)
		}
	}
	return source{start: strconv.FormatUint(after, 10), after: after, last: last.Seq, events: func(yield func(journal.Item, error) bool) {
		if stream.StoredOnly && after >= last.Seq {
			return
		}
		for record, err := range s.Store.Follow(ctx, stream.Session, after, journal.ByReference) {
			if !yield(journal.Item{Record: record}, err) || stream.StoredOnly && record.Seq == last.Seq {
				return
			}
		}
	}}, nil
}

func (s *Service) storeSource(ctx context.Context, stream client.Stream) (_ source, err error) {
	cursor := cmp.Or(stream.From, journal.FromBeginning)
	if stream.From == client.FromNow {
		if cursor, err = s.Store.End(ctx); err != nil {
			return source{}, err
		}
	}
	read := s.Store.FollowAll
	if stream.StoredOnly {
		read = s.Store.ReadAll
	}
	items, err := read(ctx, cursor, journal.ByReference)
	if errors.Is(err, journal.ErrBadCursor) {
		err = request.Invalid("from: without a session, it must be an id that this stream sent, 0 or %q", client.FromNow)
	}
	return source{start: cursor, events: items}, err
}
