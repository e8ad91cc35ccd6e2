package actors

import (
	"context"

	"harness-node/events"
)

// task is an Action that waits for something, and so runs in a goroutine of its
// own. It holds all that it needs, and never touches the state.
type task interface {
	Action
	perform(ctx context.Context, env taskEnv) outcome
	// yields reports whether the task is to be cancelled, now that a command has changed the state.
	yields(s *State, w World) bool
}

// taskEnv is what tasks work with. workspace is set for a fileTask.
type taskEnv struct {
	*Config
	sessionID string
	workspace Workspace
}

// outcome is what a task came back with.
type outcome interface {
	// settle is pure: it gives the events that record the outcome.
	settle(s *State, w World) []events.Body
}

// paid is an outcome that cost money, which counts even if the outcome is dropped.
type paid interface {
	bill() events.UsageAdded
}

// facts is an outcome that is its own record.
type facts []events.Body

func (f facts) settle(*State, World) []events.Body { return f }

// stoppable marks a task that runs to its end unless the session is stopped.
type stoppable struct{}

func (stoppable) action()                       {}
func (stoppable) yields(s *State, _ World) bool { return s.Stop != nil }

// steady marks a task that always runs to its end, because it is quick and
// what follows depends on it.
type steady struct{}

func (steady) action()                   {}
func (steady) yields(*State, World) bool { return false }

// fileTask is a task that needs the workspace.
type fileTask interface {
	usesFiles()
}
