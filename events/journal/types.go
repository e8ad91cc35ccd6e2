package journal

import (
	"errors"
	"time"

	"harness-node/events"
)

var (
	// ErrFenced means that someone else wrote first. Nothing was stored.
	ErrFenced = errors.New("another writer came first")
	// ErrNotFound means that there is no such event, snapshot, object or entry.
	ErrNotFound = errors.New("not found")
)

// Position is the place of an event in its stream. Zero lies before every event.
type Position uint64

// Record is a stored event, not yet decoded.
type Record struct {
	Position  Position
	SessionID string
	Seq       uint64
	Type      events.Type
	// Data is the event's whole JSON, on one line.
	Data []byte
}

// Event decodes the record.
func (r Record) Event() (e events.Event, err error) {
	err = e.UnmarshalJSON(r.Data)
	return e, err
}

// Snapshot is a session's state as of the event at Position.
type Snapshot struct {
	Position Position
	State    []byte
}

// Revision is the version of a session's index entry. Zero matches any.
type Revision uint64

// Mark is the part of an entry that says whether, and for what, a session needs a node.
type Mark struct {
	SessionID string
	// Revision is the entry's, so that a mark is cleared only if nobody has renewed it.
	Revision Revision
	// Owner holds the session in memory. Empty means that nobody does.
	Owner events.NodeID
	// WakeAt is when a session without an owner needs one.
	WakeAt time.Time
	// Pin is the name of the only node that can run the session, if any.
	Pin string
	// Status is empty once the session has no entry.
	Status  events.Status
	CostUSD float64
	Ticket  events.Ticket
}

// NeedsNode reports whether the session has work to do, or may have.
func (m Mark) NeedsNode() bool { return m.Owner != "" || !m.WakeAt.IsZero() || m.Ticket.Queued }

// Entry is what the index holds for a session. It may trail the journal, but a
// session with work to do always has an Owner, a WakeAt or a queued Ticket, unless it waits for a command.
type Entry struct {
	Session events.Session
	Owner   events.NodeID
	WakeAt  time.Time
	Ticket  events.Ticket
}
