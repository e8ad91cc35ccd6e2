// Package archive is the file format of exports and backups: a gzipped tar
// file that holds any number of sessions, and is written and read as a stream.
//
//	format                   the version, first
//	SESSION/events/N.jsonl   the journal, in as many parts as it takes
//	SESSION/objects/NAME     an object, its name escaped as in a URL
//	SESSION/withdrawn        the session was deleted while it was being written
//	records/KIND/N           something that is no session, such as a batch
//	end                      last, so that an unfinished archive is known as such
package archive

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	formatEntry    = "format"
	formatPrefix   = "harness-node archive "
	endEntry       = "end"
	eventsFolder   = "events"
	objectsFolder  = "objects"
	recordsFolder  = "records"
	withdrawnEntry = "withdrawn"
)

// The limits of an archive, which bind the writer too: what it writes can be read.
const (
	maxSessions   = 1_000_000
	maxEntries    = 5_000_000
	maxEntryBytes = 256 << 20
	maxBytes      = 1 << 40
	// maxEventTokens bounds an event's names and values. Decoded, each can take a hundred times its text.
	maxEventTokens = 100_000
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

// checkEvent holds a line to maxEventTokens, and leaves its syntax for the decoder to judge.
func checkEvent(line []byte) error {
	if len(line) <= maxEventTokens {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(line))
	for range maxEventTokens {
		token, err := dec.ReadToken()
		if err == nil && keptAsText(dec, token) {
			_, err = dec.ReadValue()
		}
		if err != nil {
			return nil //nolint:nilerr // the line has ended within the limit, well or badly
		}
	}
	return fmt.Errorf("%w: an event has more than %d names and values", ErrTooLarge, maxEventTokens)
}

// keptAsText reports whether token names JSON of a model's or a tool's, which is never decoded and so counts once.
func keptAsText(dec *jsontext.Decoder, token jsontext.Token) bool {
	if kind, read := dec.StackIndex(dec.StackDepth()); kind != '{' || read%2 == 0 {
		return false
	}
	name := token.String()
	return name == "arguments" || name == "schema" || name == "provider_data"
}
