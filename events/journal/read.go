package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"harness-node/events"
)

// Read yields the session's events past the position after, up to the last one that was
// acknowledged. An unknown session has none. An error ends the sequence.
func (j *Journal) Read(ctx context.Context, sessionID string, after Position) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		s, err := j.locateVisible(ctx, sessionID)
		if err != nil {
			if !errors.Is(err, ErrNotFound) {
				yield(Record{}, err)
			}
			return
		}
		give := func(m message, err error) (more bool) {
			var record Record
			if err == nil {
				record, err = j.record(ctx, s.events, m)
			}
			return yield(record, err) && err == nil
		}
		err = j.orPacked(ctx, s, func() error {
			found := after > 0
			for m, err := range s.events.scanEvents(ctx, s.eventFilter(), after) {
				if found = true; !give(m, err) {
					break
				}
			}
			if !found {
				return ErrNotFound
			}
			return nil
		}, func(m member) error { give(m.first(), nil); return nil })
		if err != nil && !errors.Is(err, ErrNotFound) {
			yield(Record{}, err)
		}
	}
}

// Get returns the event numbered seq, or ErrNotFound. Its Position is where to Read on from.
func (j *Journal) Get(ctx context.Context, sessionID string, seq uint64) (Record, error) {
	s, err := j.locateVisible(ctx, sessionID)
	if err != nil {
		return Record{}, err
	}
	m, err := j.eventOr(ctx, s, func() (message, error) { return s.seek(ctx, seq) })
	if err == nil && seqIn(m.data) != seq {
		err = ErrNotFound
	}
	if err != nil {
		return Record{}, fmt.Errorf("event %d of session %s: %w", seq, sessionID, err)
	}
	return j.record(ctx, s.events, m)
}

// Last returns the session's last event, or ErrNotFound.
func (j *Journal) Last(ctx context.Context, sessionID string, options ...ReadOption) (Record, error) {
	s, err := j.locateVisible(ctx, sessionID)
	if err != nil {
		return Record{}, err
	}
	m, err := j.eventOr(ctx, s, func() (message, error) { return s.events.last(ctx, s.eventFilter()) })
	if err != nil {
		return Record{}, err
	}
	return j.record(ctx, s.events, m, options...)
}

// seek finds the event numbered seq by bisection, or the last one if there are fewer.
func (s session) seek(ctx context.Context, seq uint64) (message, error) {
	last, err := s.events.last(ctx, s.eventFilter())
	if err != nil || seqIn(last.data) <= seq {
		return last, err
	}
	// The event lies in [low, high). The first probe skips whatever is older than the session.
	low, high := Position(1), last.position
	for probe := low; low < high; probe = low + (high-low)/2 {
		m, err := s.events.next(ctx, s.eventFilter(), probe-1)
		switch found := seqIn(m.data); {
		case err != nil || found == seq:
			return m, err
		case found < seq:
			low = m.position + Position(seq-found)
		default:
			high = probe
		}
	}
	return message{}, ErrNotFound
}

// record makes a Record of a message from one of the event streams.
func (j *Journal) record(ctx context.Context, from *stream, m message, options ...ReadOption) (Record, error) {
	sessionID, kind, _ := strings.Cut(strings.TrimPrefix(m.subject, from.root), ".")
	record := Record{Position: m.position, SessionID: sessionID, Seq: seqIn(m.data), Type: events.Type(kind), Data: m.data}
	if slices.Contains(options, ByReference) {
		return record, nil
	}
	o, refers := record.object()
	if !refers {
		return record, nil
	}
	data, err := j.load(ctx, o)
	if err != nil {
		return Record{}, fmt.Errorf("the body of event %d of session %s: %w", record.Seq, sessionID, err)
	}
	record.Data = data
	return record, nil
}
