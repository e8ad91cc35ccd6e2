package feed

import (
	"bytes"
	"context"
	"io"

	"harness-node/events/journal"
)

// maxQueuedBytes is the largest event that waits in a feed's buffer, which so holds at most 1 MiB.
const maxQueuedBytes = 32 << 10

// Large is an event that is too large to be queued. The feed reads no further until it has
// been copied, and one that lies in an object is copied piece by piece. So a reader
// that has stalled holds a few MiB, whatever the size of its events.
type Large struct {
	ctx    context.Context
	feeds  *Service
	record journal.Record
	copied chan struct{}
}

// CopyTo writes the event's JSON, and lets the feed go on. It must be called once.
func (l *Large) CopyTo(w io.Writer) error {
	defer close(l.copied)
	body, _, err := l.feeds.Store.OpenEvent(l.ctx, l.record)
	if err == nil {
		_, err = io.Copy(w, body)
	}
	return err
}

// Inspect shows use the event's whole JSON. Only one event at a time on this node is
// loaded for that, so use must not wait for a reader.
func (l *Large) Inspect(use func(json []byte)) error {
	l.feeds.inspecting.Lock()
	defer l.feeds.inspecting.Unlock()
	body, size, err := l.feeds.Store.OpenEvent(l.ctx, l.record)
	if err != nil {
		return err
	}
	whole := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err = whole.ReadFrom(body); err == nil {
		use(whole.Bytes())
	}
	return err
}

// send gives a stored event to a feed's reader, and reports false if ctx has ended.
func (s *Service) send(ctx context.Context, to chan<- Update, cursor string, record journal.Record) bool {
	if len(record.Data) <= maxQueuedBytes && !record.IsReference() {
		return put(ctx, to, Update{Cursor: cursor, JSON: record.Data})
	}
	large := &Large{ctx, s, record, make(chan struct{})}
	if !put(ctx, to, Update{Cursor: cursor, Large: large}) {
		return false
	}
	select {
	case <-large.copied:
		return true
	case <-ctx.Done():
		return false
	}
}
