package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/klauspost/compress/gzip"

	"harness-node/events"
)

// partBytes is how much of a journal is held back, since tar needs each entry's size in advance.
const partBytes = 1 << 20

// Writer writes an archive, one session after the other, each with its events first.
type Writer struct {
	zipped  *gzip.Writer
	tar     *tar.Writer
	started time.Time
	tally   tally

	sessionID string
	parts     int
	part      []byte
}

// NewWriter returns a writer whose archive is valid only once it is closed.
func NewWriter(w io.Writer) *Writer {
	zipped := gzip.NewWriter(w)
	return &Writer{zipped: zipped, tar: tar.NewWriter(zipped), started: time.Now().Truncate(time.Second)}
}

// Event adds a session's next event, given as one line of JSON.
func (w *Writer) Event(sessionID string, data []byte) error {
	if err := checkEvent(data); err != nil {
		return err
	}
	if sessionID != w.sessionID || len(w.part) >= partBytes {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if sessionID != w.sessionID {
		w.sessionID, w.parts = sessionID, 0
		w.tally.sessions++
	}
	w.part = append(append(w.part, data...), '\n')
	return nil
}

// Object adds an object to the session whose events came last.
func (w *Writer) Object(name string, data []byte) error {
	return w.afterEvents(w.sessionID+"/"+objectsFolder+"/"+url.PathEscape(name), data)
}

// Record adds something that is no session. It may stand between any two sessions.
func (w *Writer) Record(kind string, data []byte) error {
	return w.afterEvents(fmt.Sprintf("%s/%s/%d", recordsFolder, kind, w.tally.entries), data)
}

// Withdraw voids what has been written of a session, if anything has.
func (w *Writer) Withdraw(sessionID string) error {
	if sessionID != w.sessionID {
		return nil
	}
	return w.afterEvents(sessionID+"/"+withdrawnEntry, nil)
}

// Close completes the archive.
func (w *Writer) Close() error {
	if err := w.afterEvents(endEntry, nil); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.zipped.Close())
}

func (w *Writer) afterEvents(name string, data []byte) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.entry(name, data)
}

func (w *Writer) flush() error {
	if len(w.part) == 0 {
		return nil
	}
	part := w.part
	w.part, w.parts = w.part[:0], w.parts+1
	return w.entry(fmt.Sprintf("%s/%s/%06d.jsonl", w.sessionID, eventsFolder, w.parts), part)
}

// entry leaves the first write to the last moment, so that an early failure can still be answered as one.
func (w *Writer) entry(name string, data []byte) error {
	if w.tally.entries == 0 && name != formatEntry {
		if err := w.entry(formatEntry, fmt.Appendln(nil, formatPrefix+fmt.Sprint(events.FormatVersion))); err != nil {
			return err
		}
	}
	if err := w.tally.add(name, int64(len(data))); err != nil {
		return err
	}
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600, ModTime: w.started}); err != nil {
		return err
	}
	_, err := w.tar.Write(data)
	return err
}
