package session

import (
	"time"

	"harness-node/events"
)

// Action is what a session does next: Record, Rest, or a Task.
type Action interface {
	action()
}

// Record journals an event.
type Record struct {
	Body events.Body
}

// Rest waits for a command or, if Until is set, for that time.
type Rest struct {
	Until time.Time
}

func (Record) action() {}
func (Rest) action()   {}

// Task is an Action that waits for something, and so runs beside the actor, which
// goes on taking commands. It holds all that it needs, and never touches the state.
type Task interface {
	Action
	// Cancelled reports whether the task is no longer wanted, now that a command has changed the state.
	Cancelled(s *State, w World) bool
	needsFiles() bool
}

// untilStopped is a task that is wanted until the session is stopped. A stop that
// has no steps to take is over at once, and then shows as a session with no work.
type untilStopped struct{}

func (untilStopped) action()                          {}
func (untilStopped) needsFiles() bool                 { return false }
func (untilStopped) Cancelled(s *State, _ World) bool { return s.Stop != nil || !s.Busy() }

// untilDone is a task that always runs to its end, because it is quick and what
// follows depends on it.
type untilDone struct{}

func (untilDone) action()                      {}
func (untilDone) needsFiles() bool             { return false }
func (untilDone) Cancelled(*State, World) bool { return false }

// Outcome is what a task came back with.
type Outcome interface {
	settle(s *State, w World) []events.Body
}

// Settle gives the events that record the outcome of a task that was not cancelled.
// They are to be recorded in order, with no other event between them.
func (s *State) Settle(w World, outcome Outcome) []events.Body { return outcome.settle(s, w) }

// Bill gives the event that accounts for an outcome which is dropped, if it cost anything.
func Bill(outcome Outcome) []events.Body {
	if paid, ok := outcome.(interface{ bill() events.UsageAdded }); ok {
		if bill := paid.bill(); bill.Usage.Total() > 0 {
			return []events.Body{&bill}
		}
	}
	return nil
}

// Facts is an outcome that is its own record.
type Facts []events.Body

func (f Facts) settle(*State, World) []events.Body { return f }

// Blocked is the outcome of a task that cannot be done until the operator mends something.
type Blocked struct {
	Reason string
}

func (o Blocked) settle(s *State, w World) []events.Body {
	// While the workspace was being opened, a command may have ended the need for it.
	if task, ok := s.nextWork(w).(Task); !ok || !task.needsFiles() {
		return nil
	}
	return []events.Body{s.fail(events.PauseBlocked, "%s", o.Reason).Body}
}

// Discover learns a model's limits before any decision rests on them. It records nothing.
type Discover struct {
	untilStopped
	Model string
}

// OpenWorkspace brings the session's files to this node. It records nothing, unless it is Blocked.
type OpenWorkspace struct {
	untilStopped
	Place      events.Place
	Checkpoint string
}
