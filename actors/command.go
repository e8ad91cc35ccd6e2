package actors

import "harness-node/events"

// Command is something that a session is asked to do. Commands are plain data,
// so one node can pass them to another.
type Command interface {
	command()
}

// Create opens the session's journal. If the session exists, nothing changes.
type Create struct {
	Setup events.SessionCreated `json:"setup"`
}

// Status reads the session and changes nothing.
type Status struct{}

// Prompt queues input for the model.
type Prompt struct {
	events.InputQueued
}

// Compact folds the history of an idle session, and is answered when that is done.
// A zero KeepTurns means the configured number.
type Compact struct {
	events.CompactionRequested
}

// PursueGoal sets a goal or, over an unfinished one, updates the fields that are
// not zero and resumes it.
type PursueGoal struct {
	events.Goal
}

// ResumeGoal continues a paused goal. Limits that are not zero replace the old ones.
type ResumeGoal struct {
	events.Limits
}

// PauseGoal pauses the goal once the running tool, if any, has finished.
type PauseGoal struct{}

// ClearGoal removes the goal and stops the work on it.
type ClearGoal struct{}

// Abort stops the model call or tool at once, ends the turn and pauses the goal.
type Abort struct{}

// Signal ends a wait for that name, now or when it starts.
type Signal struct {
	events.SignalReceived
}

// Decide approves or denies the call that waits for approval.
type Decide struct {
	events.ApprovalDecided
}

// Report tells a parent how its child ended.
type Report struct {
	events.ChildReported
}

func (Create) command()     {}
func (Status) command()     {}
func (Prompt) command()     {}
func (Compact) command()    {}
func (PursueGoal) command() {}
func (ResumeGoal) command() {}
func (PauseGoal) command()  {}
func (ClearGoal) command()  {}
func (Abort) command()      {}
func (Signal) command()     {}
func (Decide) command()     {}
func (Report) command()     {}

// Result answers a command.
type Result struct {
	// Seq is the event that the command caused, or zero if it changed nothing.
	// A repeated idempotency key gives the first Seq again, with Repeated set.
	Seq      uint64 `json:"seq"`
	Repeated bool   `json:"repeated,omitzero"`
	// Session is the session after the command.
	Session events.Session `json:"session"`
	// Compaction answers Compact.
	Compaction events.Compaction `json:"compaction,omitzero"`
}
