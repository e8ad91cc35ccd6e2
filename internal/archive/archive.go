// Package archive is the file format of exports and backups: a gzipped tar
// file that holds any number of sessions, and is written and read as a stream.
//
//	format                   the version, first
//	SESSION/events/N.jsonl   the journal, in as many parts as it takes
//	SESSION/objects/NAME     an object, its name escaped as in a URL
//	SESSION/withdrawn        the session was deleted while it was being written
//	end                      last, so that an unfinished archive is known as such
package archive

import (
	"errors"
	"fmt"
)

const (
	formatEntry    = "format"
	formatPrefix   = "harness-node archive "
	endEntry       = "end"
	eventsFolder   = "events"
	objectsFolder  = "objects"
	withdrawnEntry = "withdrawn"
)

// The limits of an archive, which bind the writer too: what it writes can be read.
const (
	maxSessions   = 1_000_000
	maxEntries    = 5_000_000
	maxEntryBytes = 256 << 20
	maxBytes      = 1 << 40
)

var (
	// ErrInvalid means that the input is not a whole archive that this version reads.
	ErrInvalid = errors.New("not a valid archive")
	// ErrTooLarge means that an archive is past a limit.
	ErrTooLarge = errors.New("the archive is too large")
)

// tally holds an archive to its limits.
type tally struct{ sessions, entries, bytes int64 }

func (t *tally) add(name string, size int64) error {
	t.entries++
	t.bytes += size
	switch {
	case size > maxEntryBytes:
		return fmt.Errorf("%w: %.200q has more than %d MiB", ErrTooLarge, name, maxEntryBytes>>20)
	case t.sessions > maxSessions:
		return fmt.Errorf("%w: it has more than %d sessions", ErrTooLarge, maxSessions)
	case t.entries > maxEntries:
		return fmt.Errorf("%w: it has more than %d entries", ErrTooLarge, maxEntries)
	case t.bytes > maxBytes:
		return fmt.Errorf("%w: it unpacks to more than %d GiB", ErrTooLarge, maxBytes>>30)
	}
	return nil
}
