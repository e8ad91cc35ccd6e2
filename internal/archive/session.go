package archive

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"harness-node/events"
	"harness-node/events/journal"
)

// span is a stretch of the spool.
type span struct{ start, size int64 }

// Session is one session of an archive that has been read.
type Session struct {
	ID        string
	spool     Spool
	events    span
	objects   map[string]span
	withdrawn bool
}

func (s *Session) open(at span) io.Reader { return io.NewSectionReader(s.spool, at.start, at.size) }

// Events yields the journal. An error ends it.
func (s *Session) Events() iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		lines := bufio.NewScanner(s.open(s.events))
		lines.Buffer(nil, maxEntryBytes)
		for lines.Scan() {
			e, err := journal.Record{Data: lines.Bytes()}.Event()
			if !yield(e, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(events.Event{}, err)
		}
	}
}

// Objects returns the names of the session's objects, sorted.
func (s *Session) Objects() []string { return slices.Sorted(maps.Keys(s.objects)) }

// GetObject reads one of the session's objects as a store would.
func (s *Session) GetObject(_ context.Context, _, name string) ([]byte, error) {
	at, ok := s.objects[name]
	if !ok {
		return nil, fmt.Errorf("%w in the archive", journal.ErrNotFound)
	}
	data := make([]byte, at.size)
	_, err := io.ReadFull(s.open(at), data)
	return data, err
}
