package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

// The tasks here ready the actor for what Next asks, and leave no trace in the journal.

// discover learns a model's limits before any decision rests on them. It is its own outcome.
type discover struct {
	stoppable
	facts
	model string
}

func (t discover) perform(ctx context.Context, env taskEnv) outcome {
	env.Models.Discover(ctx, t.model)
	return t
}

func (a *session) undiscovered(w World) string {
	for _, model := range a.models(w) {
		if !a.discovered[model] {
			return model
		}
	}
	return ""
}

// openWorkspace brings the session's files to this node.
type openWorkspace struct {
	place      events.Place
	checkpoint string
}

func (openWorkspace) action() {}

func (openWorkspace) yields(s *State, _ World) bool { return s.Stop != nil || !s.busy() }

func (t openWorkspace) perform(ctx context.Context, env taskEnv) outcome {
	var err error
	for range openAttempts {
		var workspace Workspace
		if workspace, err = env.Workspaces.Open(ctx, env.sessionID, t.place, t.checkpoint); err == nil {
			return opened{workspace: workspace}
		}
		if errors.As(err, new(*refusal.Error)) || clock.Sleep(ctx, familyRetry) != nil {
			break
		}
	}
	return unopened{errorText(err)}
}

// openAttempts carries a restore through an election.
const openAttempts = 5

type opened struct {
	facts
	workspace Workspace
}

type unopened struct {
	reason string
}

func (o unopened) settle(s *State, w World) []events.Body {
	if _, stillNeeded := Next(s, w).(fileTask); !stillNeeded {
		return nil
	}
	return blocked{"the workspace cannot be opened: " + o.reason}.settle(s, w)
}

// discard frees what an outcome holds that nobody will use.
func discard(o outcome) {
	if o, ok := o.(opened); ok {
		o.workspace.Close()
	}
}

// crashed is a task whose result could not be kept. The session starts again from its journal.
type crashed struct {
	err error
}

func (crashed) settle(*State, World) []events.Body { return nil }

// perform keeps a panic in one session's task from ending the node.
func perform(ctx context.Context, t task, env taskEnv) (o outcome) {
	var err error
	defer func() {
		if err != nil {
			o = crashed{err}
		}
	}()
	defer contain(&err)
	return t.perform(ctx, env)
}

// contain, when deferred, turns a panic into *err.
func contain(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
