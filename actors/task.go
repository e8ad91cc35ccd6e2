package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

const (
	// retryPause separates the attempts to reach what may be failing over: the store, or another session.
	retryPause = time.Second
	// openAttempts carries the restore of a workspace through an election.
	openAttempts = 5
)

// taskEnv is what a task works with. workspace is set for every task that needs files.
type taskEnv struct {
	*Supervisor
	sessionID string
	// seq is the session's last event when the task began.
	seq       uint64
	workspace Workspace
	// likely is what each of its model calls is expected to cost the payer.
	payer  events.Payer
	likely events.Usage
}

// perform does a task's I/O. The error means that what came of it could not be kept.
func (env *taskEnv) perform(ctx context.Context, task session.Task) (_ session.Outcome, err error) {
	defer recoverAsError(&err)
	// Most sessions wait here, and the frame of the switch below would add 2 KB to the stack that each of them keeps.
	if t, ok := task.(session.CallWorker); ok {
		return env.callWorker(ctx, t), nil
	}
	return env.performOther(ctx, task)
}

func (env *taskEnv) performOther(ctx context.Context, task session.Task) (session.Outcome, error) {
	switch t := task.(type) {
	case session.Discover:
		env.Models.Discover(ctx, t.Model)
		return session.Facts{}, nil
	case session.Prepare:
		prepared, err := env.Preparer.Prepare(ctx, env.sessionID, t.Setup)
		return session.Prepared{SessionPrepared: prepared, Err: err, Lasting: isFinal(err)}, nil
	case session.Push:
		commit, err := env.Preparer.Push(ctx, env.sessionID, t)
		return session.Pushed{Task: t, Commit: commit, Err: err, Lasting: isFinal(err)}, nil
	case session.OpenWorkspace:
		return env.openWorkspace(ctx, t), nil
	case session.RenewCache:
		return session.CacheRenewed{ModelCall: env.callModel(ctx, t.Request, unwatched)}, nil
	case session.WriteSummary:
		return env.writeSummary(ctx, t), nil
	case session.CompactMechanically:
		return t, nil
	case session.Evaluate:
		return env.evaluate(ctx, t), nil
	case session.StartGoal:
		return env.startGoal(ctx, t)
	case session.CompareFiles:
		return env.compareFiles(ctx, t)
	case session.RunCheck:
		return env.runCheck(ctx, t)
	case session.RevertFiles:
		return env.revertFiles(ctx, t), nil
	case session.RunTools:
		return env.runTools(ctx, t)
	case session.AwaitJob:
		return env.awaitJob(ctx, t)
	case session.StartChildren:
		return env.startChildren(ctx, t), nil
	case session.StopChildren:
		return env.stopChildren(ctx, t), nil
	case session.CollectChildren:
		return env.collectChildren(ctx, t)
	case session.NotifyParent:
		return env.notifyParent(ctx, t), nil
	}
	return nil, fmt.Errorf("no code performs the task %T", task)
}

// recoverAsError, when deferred, keeps a panic in one session's task from ending the node.
func recoverAsError(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}

// workspaceOpened is the outcome of OpenWorkspace. It records nothing.
type workspaceOpened struct {
	session.Facts
	workspace Workspace
}

// discard frees what an outcome holds that nobody will use.
func discard(outcome session.Outcome) {
	if opened, ok := outcome.(workspaceOpened); ok {
		opened.workspace.Close()
	}
}

func (env *taskEnv) openWorkspace(ctx context.Context, t session.OpenWorkspace) session.Outcome {
	var err error
	for range openAttempts {
		var workspace Workspace
		if workspace, err = env.Workspaces.Open(ctx, env.sessionID, t.Place, t.Checkpoint); err == nil {
			return workspaceOpened{workspace: workspace}
		}
		if errors.As(err, new(*refusal.Error)) || clock.Sleep(ctx, retryPause) != nil {
			break
		}
	}
	return session.Blocked{Reason: "the workspace cannot be opened: " + session.ErrorText(err)}
}
