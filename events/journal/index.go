package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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

// indexValue is what the index stores for a session. It is an entry, a hold or, when it is
// zero, a tombstone that tells other nodes of a removal.
type indexValue struct {
	Status    events.Status     `json:"status,omitzero"`
	CreatedAt time.Time         `json:"created_at,omitzero"`
	Parent    string            `json:"parent,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Pin       string            `json:"pin,omitzero"`
	Owner     events.NodeID     `json:"owner,omitzero"`
	WakeAt    time.Time         `json:"wake_at,omitzero"`
	Ticket    events.Ticket     `json:"ticket,omitzero"`
	// These are the rest of the Summary. An entry from before they were kept has no Tokens.
	Cause       events.Cause `json:"cause,omitzero"`
	CostUSD     *float64     `json:"cost_usd,omitzero"`
	CostUnknown bool         `json:"cost_unknown,omitzero"`
	Tokens      *int         `json:"tokens,omitzero"`
	// Session is left out if it is too large, and is then an object.
	Session jsontext.Value `json:"session,omitzero"`
	// HeldUntil makes the value a hold: see hold.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

func (v indexValue) isEntry() bool { return v.Status != "" }
func (v indexValue) isHold() bool  { return !v.HeldUntil.IsZero() }

// PutEntry stores the entry if the current one is at over, and else returns ErrFenced,
// as it does for a session that is being deleted or imported.
func (j *Journal) PutEntry(ctx context.Context, entry Entry, over Revision) (Revision, error) {
	s, v, err := j.prepareEntry(ctx, entry)
	if err != nil {
		return 0, err
	}
	if over == 0 {
		return j.putEntryValue(ctx, s, v, nil)
	}
	return j.putEntryValue(ctx, s, v, &over)
}

// AddEntry stores the entry unless the session has one, which its owner may have written since this one was made.
// It replaces what another session with the same ID has left, and returns ErrFenced during a deletion or an import.
func (j *Journal) AddEntry(ctx context.Context, entry Entry) error {
	s, v, err := j.prepareEntry(ctx, entry)
	if err != nil {
		return err
	}
	// There is seldom anything to find, so the write comes first, unless it has an object that no fence would stop.
	if !j.needsObject(v) {
		if _, err := j.putIndexValue(ctx, s, v, new(Revision(0))); !errors.Is(err, ErrFenced) {
			return err
		}
	}
	for {
		found, over, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
		switch {
		case err != nil:
			return err
		case found.isHold():
			return ErrFenced
		case found.isEntry() && found.CreatedAt.Equal(v.CreatedAt):
			j.indexCache.applyAhead(s, found, over) // this node lists the session from now on, whoever wrote it
			return nil
		}
		if _, err := j.putEntryValue(ctx, s, v, &over); !errors.Is(err, ErrFenced) {
			return err
		}
	}
}

// prepareEntry readies an entry's session to be written to, and returns the value to store.
func (j *Journal) prepareEntry(ctx context.Context, entry Entry) (s session, v indexValue, err error) {
	if s, err = j.locate(entry.Session.ID); err == nil {
		err = j.unpack(ctx, s)
	}
	if err != nil {
		return s, v, err
	}
	if held, err := j.held(ctx, s); held || err != nil {
		return s, v, cmp.Or(err, ErrFenced)
	}
	v, err = valueOf(entry)
	return s, v, err
}

func (j *Journal) needsObject(v indexValue) bool { return len(v.Session) > j.inlineBytes/2 }

// putEntryValue is putIndexValue for a value of any size.
func (j *Journal) putEntryValue(ctx context.Context, s session, v indexValue, over *Revision) (Revision, error) {
	if j.needsObject(v) {
		if err := j.write(ctx, object{s.id, kindLatest, "entry"}, bytes.NewReader(v.Session)); err != nil {
			return 0, err
		}
		v.Session = nil
	}
	return j.putIndexValue(ctx, s, v, over)
}

func valueOf(entry Entry) (v indexValue, err error) {
	of := &entry.Session
	summary := SummaryOf(of)
	v = indexValue{Status: summary.Status, CreatedAt: of.CreatedAt, Parent: of.Parent, Labels: of.Labels, Pin: of.Pin, Owner: entry.Owner, WakeAt: entry.WakeAt}
	v.Cause, v.CostUSD, v.CostUnknown, v.Tokens = summary.Cause, &summary.CostUSD, summary.CostUnknown, &summary.Tokens
	v.Ticket = entry.Ticket
	v.Ticket.Payer = of.Payer
	v.Session, err = json.Marshal(of, jsontext.AllowInvalidUTF8(true))
	return v, err
}

// SetCachedSummary has this node filter and count the session by now, until its entry is next written.
func (j *Journal) SetCachedSummary(sessionID string, now Summary) {
	if s, err := j.locate(sessionID); err == nil {
		j.indexCache.setSummary(s.key, now)
	}
}

// GetEntry returns the session's entry, or ErrNotFound.
func (j *Journal) GetEntry(ctx context.Context, sessionID string) (Entry, Revision, error) {
	s, err := j.locate(sessionID)
	if err != nil {
		return Entry{}, 0, err
	}
	var entry Entry
	var revision Revision
	err = j.orPacked(ctx, s, func() error {
		v, at, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
		if revision = at; err == nil {
			entry, err = j.entry(ctx, s, v)
		}
		return err
	}, func(m member) (err error) {
		entry, err = j.packedEntry(ctx, m)
		return err
	})
	return entry, revision, err
}

func (j *Journal) packedEntry(ctx context.Context, m member) (Entry, error) {
	v, _, err := decodeIndexValue(message{data: m.value}, nil)
	if err != nil {
		return Entry{}, err
	}
	return j.entry(ctx, m.session, v)
}

// IsListed reports whether this node's copy of the index has the session. It waits for the index to load.
func (j *Journal) IsListed(ctx context.Context, sessionID string) (bool, error) {
	s, err := j.locate(sessionID)
	if err == nil {
		err = j.indexCache.await(ctx)
	}
	return j.indexCache.listed(s.key), err
}

// LastNode is that of the session's Ticket in this node's copy of the index, which may trail.
func (j *Journal) LastNode(sessionID string) string {
	s, _ := j.locate(sessionID) // no session has the key of a bad ID
	return j.indexCache.attributesOf(s.key).lastNode
}

// DeleteEntry takes the session out of the index, and leaves the rest of it.
// A packed session stays as it is, since a tombstone would pass for its deletion.
func (j *Journal) DeleteEntry(ctx context.Context, sessionID string) error {
	s, err := j.locate(sessionID)
	if err != nil {
		return err
	}
	if _, err := j.memberOf(ctx, s); !errors.Is(err, ErrNotFound) {
		return err
	}
	// A hold is no entry, and has to stay until its work is done.
	if held, err := j.held(ctx, s); held || err != nil {
		return err
	}
	_, err = j.putIndexValue(ctx, s, indexValue{}, nil)
	return err
}

// TakeMarks returns the present mark of each session whose entry has changed since the last
// call, or at first of all. It therefore serves one reader. loaded says that the whole index has been read.
func (j *Journal) TakeMarks() (marks []Mark, loaded bool) { return j.indexCache.takeMarks() }

// putIndexValue stores v if the index is at the revision over, or in any case if over is
// nil. Unlike in PutEntry, revision zero means that nothing may be stored yet. The cache
// is updated at once, so that this node reads its own writes.
func (j *Journal) putIndexValue(ctx context.Context, s session, v indexValue, over *Revision) (Revision, error) {
	data, err := json.Marshal(&v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, err
	}
	msg := &nats.Msg{Subject: s.entrySubject(), Data: data}
	if !v.isEntry() && !v.isHold() {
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
	j.indexCache.applyAhead(s, v, Revision(at))
	return Revision(at), nil
}

// decodeIndexValue takes the result of a get. Where nothing is stored, the value and its revision are zero.
func decodeIndexValue(m message, err error) (indexValue, Revision, error) {
	var v indexValue
	if errors.Is(err, ErrNotFound) {
		return v, 0, nil
	}
	if err == nil {
		err = json.Unmarshal(m.data, &v)
	}
	return v, Revision(m.position), err
}

func (j *Journal) entry(ctx context.Context, s session, v indexValue) (entry Entry, err error) {
	if !v.isEntry() {
		return Entry{}, fmt.Errorf("the entry of session %s: %w", s.id, ErrNotFound)
	}
	if v.Session == nil {
		if v.Session, err = j.load(ctx, object{s.id, kindLatest, "entry"}); err != nil {
			return Entry{}, err
		}
	}
	entry = Entry{Owner: v.Owner, WakeAt: v.WakeAt, Ticket: v.Ticket}
	err = json.Unmarshal(v.Session, &entry.Session)
	return entry, err
}
