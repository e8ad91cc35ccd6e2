package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
)

// tombstoneTTL is how long a removal stays in the index, and so in the server's memory, for
// other nodes to see. One that has been out of touch for half as long checks all its rows.
const tombstoneTTL = 2 * time.Minute

// line is what the index stores for a session: an entry, a hold, or when zero a tombstone.
type line struct {
	Status    events.Status     `json:"status,omitzero"`
	CreatedAt time.Time         `json:"created_at,omitzero"`
	Parent    string            `json:"parent,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Pin       string            `json:"pin,omitzero"`
	Owner     events.NodeID     `json:"owner,omitzero"`
	WakeAt    time.Time         `json:"wake_at,omitzero"`
	// Session is left out if it is too large, and is then an object.
	Session jsontext.Value `json:"session,omitzero"`
	// HeldUntil makes the line a hold: see hold.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

func (l line) isEntry() bool { return l.Status != "" }
func (l line) isHold() bool  { return !l.HeldUntil.IsZero() }

// PutEntry stores the entry if the current one is at over, and else returns ErrFenced,
// as it does for a session that is being deleted or imported.
func (j *Journal) PutEntry(ctx context.Context, entry Entry, over Revision) (Revision, error) {
	of := &entry.Session
	s, err := j.locate(of.ID)
	if err != nil {
		return 0, err
	}
	if held, err := j.held(ctx, s); err != nil {
		return 0, err
	} else if held {
		return 0, ErrFenced
	}
	l := line{Status: of.Status(), CreatedAt: of.CreatedAt, Parent: of.Parent, Labels: of.Labels, Pin: of.Pin, Owner: entry.Owner, WakeAt: entry.WakeAt}
	if l.Session, err = json.Marshal(of, jsontext.AllowInvalidUTF8(true)); err != nil {
		return 0, err
	}
	if len(l.Session) > j.inlineBytes/2 {
		if err := j.write(ctx, object{s.id, kindLatest, "entry"}, bytes.NewReader(l.Session)); err != nil {
			return 0, err
		}
		l.Session = nil
	}
	if over == 0 {
		return j.putLine(ctx, s, l, nil)
	}
	return j.putLine(ctx, s, l, &over)
}

// NoteStatus has this node filter and count the session under status until its entry is next written.
func (j *Journal) NoteStatus(sessionID string, status events.Status) {
	if s, err := j.locate(sessionID); err == nil {
		j.rows.note(s.key, status)
	}
}

// GetEntry returns the session's entry, or ErrNotFound.
func (j *Journal) GetEntry(ctx context.Context, sessionID string) (Entry, Revision, error) {
	s, err := j.locate(sessionID)
	if err != nil {
		return Entry{}, 0, err
	}
	l, revision, err := decodeLine(s.index.last(ctx, s.entrySubject()))
	if err != nil {
		return Entry{}, 0, err
	}
	entry, err := j.entry(ctx, s, l)
	return entry, revision, err
}

// DeleteEntry takes the session out of the index, and leaves the rest of it.
func (j *Journal) DeleteEntry(ctx context.Context, sessionID string) error {
	s, err := j.locate(sessionID)
	if err != nil {
		return err
	}
	// A hold is no entry, and has to stay until its work is done.
	if held, err := j.held(ctx, s); held || err != nil {
		return err
	}
	_, err = j.putLine(ctx, s, line{}, nil)
	return err
}

// Marks lists, from memory, the entries that have an owner or a wake time that is not
// after now. While the index loads, it lists those that have been seen so far.
// The index is locked during the loop, whose body must not use it.
func (j *Journal) Marks(now time.Time) iter.Seq[Mark] { return j.rows.due(now) }

// putLine stores l, over whatever is there if over is nil. Revision zero here means no line at all.
func (j *Journal) putLine(ctx context.Context, s session, l line, over *Revision) (Revision, error) {
	data, err := json.Marshal(&l, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, err
	}
	msg := &nats.Msg{Subject: s.entrySubject(), Data: data}
	if !l.isEntry() && !l.isHold() {
		msg.Header = nats.Header{jetstream.MsgTTLHeader: {tombstoneTTL.String()}}
	}
	var at Position
	if over == nil {
		at, err = s.index.put(ctx, msg)
	} else {
		at, err = s.index.putAfter(ctx, msg, msg.Subject, Position(*over))
	}
	if err != nil {
		return 0, err
	}
	j.rows.wrote(s, l, Revision(at))
	return Revision(at), nil
}

// decodeLine takes the result of a get. Where nothing is stored, the line and its revision are zero.
func decodeLine(m message, err error) (line, Revision, error) {
	var l line
	if errors.Is(err, ErrNotFound) {
		return l, 0, nil
	}
	if err == nil {
		err = json.Unmarshal(m.data, &l)
	}
	return l, Revision(m.position), err
}

func (j *Journal) entry(ctx context.Context, s session, l line) (entry Entry, err error) {
	if !l.isEntry() {
		return Entry{}, fmt.Errorf("the entry of session %s: %w", s.id, ErrNotFound)
	}
	if l.Session == nil {
		if l.Session, err = j.load(ctx, object{s.id, kindLatest, "entry"}); err != nil {
			return Entry{}, err
		}
	}
	entry = Entry{Owner: l.Owner, WakeAt: l.WakeAt}
	err = json.Unmarshal(l.Session, &entry.Session)
	return entry, err
}
