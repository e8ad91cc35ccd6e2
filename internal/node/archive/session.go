package archive

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"

	"harness-node/events"
	"harness-node/events/journal"
)

// A journal that is replayed is held in memory, so those above largeJournal take turns.
const largeJournal = 16 << 20

var replayingLarge sync.Mutex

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
		if s.events.size > largeJournal {
			replayingLarge.Lock()
			defer replayingLarge.Unlock()
		}
		lines := bufio.NewScanner(s.open(s.events))
		lines.Buffer(nil, maxEntryBytes)
		for lines.Scan() {
			e, err := decodeEvent(lines.Bytes())
			if !yield(e, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(events.Event{}, err)
		}
	}
}

func decodeEvent(line []byte) (events.Event, error) {
	if err := checkEvent(line); err != nil {
		return events.Event{}, err
	}
	return journal.Record{Data: line}.Event()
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
