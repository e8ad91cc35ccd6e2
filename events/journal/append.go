package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"harness-node/events"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(buf *bytes.Buffer) {
	if buf.Cap() <= 2*maxMessageBytes {
		buf.Reset()
		buffers.Put(buf)
	}
}

// Append stores e if its session's last event is at the position after, and else returns
// ErrFenced. So of two nodes that both take a session for theirs, only one can write its
// next event.
//
// After ErrUnavailable, or when ctx ends, the event may or may not have been stored. The
// caller must read the journal again before it acts on either belief.
func (j *Journal) Append(ctx context.Context, e events.Event, after Position) (Position, error) {
	s, err := j.locate(e.SessionID)
	if err != nil {
		return 0, err
	}
	if after == 0 {
		if after, err = j.follows(ctx, s, e.Seq); err != nil {
			return 0, err
		}
	}
	buf := getBuffer()
	defer putBuffer(buf)
	msg, spilled, err := j.encode(ctx, s, e, buf)
	if err != nil {
		return 0, err
	}
	at, err := s.events.putAfter(ctx, msg, s.eventFilter(), after)
	if spilled != "" && errors.Is(err, ErrFenced) {
		err = errors.Join(err, j.remove(ctx, object{s.id, kindEvent, spilled}))
	}
	return at, err
}

// encode makes e's message in buf. An event that is too large for one message is first
// written to an object, whose name is returned as spilled, and the message only refers to
// it. In that order a reader never meets a reference to an object that is not there.
func (j *Journal) encode(ctx context.Context, s session, e events.Event, buf *bytes.Buffer) (msg *nats.Msg, spilled string, err error) {
	if unknown, ok := e.Body.(*events.Unknown); ok {
		return nil, "", fmt.Errorf("event %d has the unknown type %.64q", e.Seq, unknown.Name)
	}
	if err := e.Encode(buf); err != nil {
		return nil, "", fmt.Errorf("event %d: %w", e.Seq, err)
	}
	if buf.Len() > j.inlineBytes {
		spilled = rand.Text()
		e.Body = &reference{e.Body.Type(), spilled, buf.Len()}
		if err := j.write(ctx, object{s.id, kindEvent, spilled}, buf); err != nil {
			return nil, "", err
		}
		buf.Reset()
		err = e.Encode(buf)
	}
	return &nats.Msg{Subject: s.events.root + s.id + "." + string(e.Body.Type()), Data: buf.Bytes()}, spilled, err
}
