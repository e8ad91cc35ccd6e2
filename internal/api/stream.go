package api

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/feed"
)

const (
	eventStreamType = "text/event-stream"
	// heartbeatEvery keeps proxies from closing a quiet stream, and lets a client tell quiet from dead.
	heartbeatEvery = 15 * time.Second
	// A reader that does not take writeChunk bytes within stallTimeout is dropped.
	// It loses nothing: it resumes from the journal.
	stallTimeout = 30 * time.Second
	writeChunk   = 64 << 10
)

// streamWriter writes a reply of any length, and gives up on a reader that has stalled.
type streamWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool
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
			return written, err
		}
	}
	return written, nil
}

func (s *Server) eventStream() endpoint {
	return endpoint{status: http.StatusOK, reply: content{eventStreamType, reflect.TypeFor[events.Event]()}, serve: s.follow}
}

func (s *Server) follow(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	stream := client.Stream{
		Session: q.text(sessionParam),
		// A browser reconnects to the URL that it began with, so the header is the newer of the two.
		From:       cmp.Or(r.Header.Get("Last-Event-ID"), q.text(fromParam)),
		Live:       q.flag(liveParam, false),
		StoredOnly: !q.flag(followParam, true),
	}
	if q.err != nil {
		return q.err
	}
	ctx, cancel := s.untilShutdown(r)
	defer cancel()
	following, err := s.node.Feeds.Follow(ctx, stream)
	if err != nil {
		return err
	}

	setContentType(w, eventStreamType)
	w.Header().Set("X-Accel-Buffering", "no")
	if relay(newStreamWriter(w), following) == nil && following.Err() != nil && (stream.StoredOnly || ctx.Err() == nil) {
		s.abort(r, following.Err())
	}
	return nil
}

// relay writes the feed until it ends, or returns the error of a reader that is gone.
func relay(out *streamWriter, following *feed.Feed) error {
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	// An id without data moves the reader's cursor, so one that is cut off before any event misses none.
	frame := []byte("id: " + following.Start + "\n\n")
	for {
		if _, err := out.Write(frame); err != nil {
			return err
		}
		if len(following.Updates) == 0 {
			if err := out.control.Flush(); err != nil {
				return err
			}
		}
		if cap(frame) > maxPooledBytes {
			frame = nil
		}
		select {
		case <-heartbeat.C:
			frame = append(frame[:0], ": heartbeat\n\n"...)
		case update, open := <-following.Updates:
			if !open {
				return nil
			}
			frame = appendFrame(frame[:0], update)
		}
	}
}

func appendFrame(frame []byte, update feed.Update) []byte {
	if update.IsDelta() {
		frame = append(frame, "event: delta"...)
	} else {
		frame = append(append(frame, "id: "...), update.Cursor...)
	}
	frame = append(append(frame, "\ndata: "...), update.JSON...)
	return append(frame, "\n\n"...)
}
