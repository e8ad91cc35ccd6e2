package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/feed"
)

const (
	// heartbeatEvery keeps proxies from closing a quiet stream, and lets a client tell quiet from dead.
	heartbeatEvery = 15 * time.Second
	// A reader that does not take writeChunk bytes within stallTimeout is dropped.
	// It loses nothing: it resumes from the journal.
	stallTimeout = 30 * time.Second
	writeChunk   = 64 << 10
	// maxNotesBytes bounds what a stalled reader holds of an event's notes. Longer ones are left out.
	maxNotesBytes = 1 << 20
)

// streamWriter writes a reply of any length, and gives up on a reader that has stalled.
type streamWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// begun says that a write was tried, and failed that the reader did not take one.
	begun, failed bool
}

func newStreamWriter(w http.ResponseWriter) *streamWriter {
	return &streamWriter{w: w, control: http.NewResponseController(w)}
}

func (s *streamWriter) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		s.begun = true
		_ = s.control.SetWriteDeadline(time.Now().Add(stallTimeout)) // fails only where there is no socket
		n, err := s.w.Write(chunk)
		if written += n; err != nil {
			s.failed = true
			return written, err
		}
	}
	return written, nil
}

// writeEvents sends a feed as server-sent events.
//
// If the feed fails, the connection is broken off, so that the reader cannot take what
// it got for the whole. An endless feed that stops because ctx has ended is the
// exception: it has no whole, and the reader resumes from its last id.
func (s *Server) writeEvents(ctx context.Context, w http.ResponseWriter, r *http.Request, stream commands.Events) {
	setContentType(w, commands.EventStreamType)
	w.Header().Set("X-Accel-Buffering", "no")
	out := newStreamWriter(w)
	err := relay(out, stream)
	if err == nil {
		err = stream.Err()
	}
	if err != nil && !out.failed && (stream.Finite || ctx.Err() == nil) {
		s.abort(r, err)
	}
}

// relay writes the feed until it ends, or returns the error of a reader that is gone or of an event that cannot be read.
func relay(out *streamWriter, stream commands.Events) error {
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	// An id without data moves the reader's cursor, so one that is cut off before any event misses none.
	frame := []byte("id: " + stream.Start + "\n\n")
	for {
		if _, err := out.Write(frame); err != nil {
			return err
		}
		if len(stream.Updates) == 0 {
			if err := out.control.Flush(); err != nil {
				out.failed = true
				return err
			}
		}
		if cap(frame) > maxPooledBytes {
			frame = nil
		}
		select {
		case <-heartbeat.C:
			frame = append(frame[:0], ": heartbeat\n\n"...)
		case update, open := <-stream.Updates:
			if !open {
				return nil
			}
			var err error
			if update.Large == nil {
				frame = appendFrame(frame[:0], update, stream.Notes)
			} else if frame, err = writeLarge(out, update, stream.Notes); err != nil {
				return err
			}
		}
	}
}

// writeLarge writes a large event's frame up to the end of its data, and returns the rest.
func writeLarge(out *streamWriter, update feed.Update, withNotes bool) (rest []byte, err error) {
	if withNotes {
		err = update.Large.Inspect(func(stored []byte) {
			if notes := appendNotes(nil, stored); len(notes) <= maxNotesBytes {
				rest = notes
			}
		})
	}
	if err == nil {
		_, err = io.WriteString(out, "id: "+update.Cursor+"\ndata: ")
	}
	if err == nil {
		err = update.Large.CopyTo(out)
	}
	return append(rest, "\n\n"...), err
}

func appendFrame(frame []byte, update feed.Update, withNotes bool) []byte {
	if update.IsDelta() {
		frame = append(frame, "event: delta"...)
	} else {
		frame = append(append(frame, "id: "...), update.Cursor...)
	}
	frame = append(append(frame, "\ndata: "...), update.JSON...)
	if withNotes && !update.IsDelta() {
		frame = appendNotes(frame, update.JSON)
	}
	return append(frame, "\n\n"...)
}

// appendNotes adds an event's notes to its frame, if it has any. They get a field
// of their own, which other readers of server-sent events ignore, so that the data
// stays exactly what was stored.
func appendNotes(frame, stored []byte) []byte {
	var e events.Event
	if e.UnmarshalJSON(stored) != nil {
		return frame // the reader meets the same error in the data
	}
	notes := e.Notes()
	encoded, err := json.Marshal(notes, protocol.ReplyOptions)
	if err != nil || len(notes) == 0 {
		return frame
	}
	return append(append(frame, "\nnotes: "...), encoded...)
}
