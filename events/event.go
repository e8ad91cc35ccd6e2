// Package events is the vocabulary of a session: what happened in it, what was
// said and what that cost. The JSON form of these types is a public contract.
package events

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// FormatVersion is the version of everything that a node stores.
const FormatVersion = 1

// Type names a kind of event. It is the end of the event's subject.
type Type string

// Body is what an event says. Each Type has one Body, always held by pointer.
type Body interface {
	Type() Type
}

// Event is one fact in a session's journal. In JSON, the members of its Body
// stand beside those of the envelope.
type Event struct {
	SessionID string
	// Seq is contiguous from 1 within a session.
	Seq  uint64
	Time time.Time
	// Node wrote the event, and so owned the session at that moment.
	Node NodeID
	// Key is the idempotency key of the command that caused the event.
	Key string
	// Digest identifies that command, so that the key cannot be used for another.
	Digest string
	// By is the name of the token that sent that command.
	By   string
	Body Body
}

// Envelope is the part of an event's JSON that every type has.
type Envelope struct {
	Type Type `json:"type"`
	// SessionID is the session in which it happened.
	SessionID string `json:"session_id"`
	// Seq is contiguous from 1 within a session.
	Seq uint64 `json:"seq"`
	// Time is when it was recorded.
	Time time.Time `json:"time"`
	Node NodeID    `json:"node,omitzero"`
	// Key is the idempotency key of the command that caused the event.
	Key string `json:"idempotency_key,omitzero"`
	// Digest identifies the request that came with the idempotency key.
	Digest string `json:"request_digest,omitzero"`
	// By is the name of the token whose command caused the event.
	By string `json:"by,omitzero"`
}

// Unknown is the Body of an event whose type this version does not know.
type Unknown struct {
	Name Type `json:"-"`
}

// Type returns the name that the event came with.
func (u *Unknown) Type() Type { return u.Name }

// Encode appends the event's JSON to buf.
//
// The envelope and the body are marshalled one after the other, and then joined
// into one object in place: the envelope's closing brace is dropped, and the body's
// opening brace becomes a comma. That spares a copy of a large message.
func (e Event) Encode(buf *bytes.Buffer) error {
	if e.Body == nil {
		return errors.New("event has no body")
	}
	if err := json.MarshalWrite(buf, &Envelope{e.Body.Type(), e.SessionID, e.Seq, e.Time, e.Node, e.Key, e.Digest, e.By}, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	buf.Truncate(buf.Len() - len("}"))
	bodyStart := buf.Len()
	if err := json.MarshalWrite(buf, e.Body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	if buf.Len()-bodyStart == len("{}") {
		buf.Truncate(bodyStart)
		return buf.WriteByte('}')
	}
	buf.Bytes()[bodyStart] = ','
	return nil
}

// MarshalJSON returns what Encode writes.
func (e Event) MarshalJSON() ([]byte, error) {
	var buf bytes.Buffer
	err := e.Encode(&buf)
	return buf.Bytes(), err
}

// UnmarshalJSON reads an event in two passes: the envelope first, to learn the
// type, and then the body. A type from a later version gives an Unknown body.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head Envelope
	// The second pass checks names and encoding, so the first need not.
	if err := json.Unmarshal(data, &head, jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("event: %w", err)
	}
	if head.Type == "" {
		return errors.New("event: type is missing")
	}
	body := NewBody(head.Type)
	if err := json.Unmarshal(data, body); err != nil {
		return fmt.Errorf("event %d (%s): %w", head.Seq, head.Type, err)
	}
	*e = Event{head.SessionID, head.Seq, head.Time, head.Node, head.Key, head.Digest, head.By, body}
	return nil
}
