package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/tool"
)

// maxParallelCalls bounds the read-only calls of one session that run at once.
const maxParallelCalls = 8

// errPanicked leaves the panic's value to the log, since nothing has masked the secrets in it.
var errPanicked = errors.New("the tool crashed on a bug of its own, and may have done part of its work; the same call will probably fail again")

func (env *taskEnv) runTools(ctx context.Context, t session.RunTools) (session.Outcome, error) {
	room := t.Allowance.Room(len(t.Calls))
	if !t.ReadOnly {
		return env.finishCall(ctx, t.Calls[0].ID, env.runTool(ctx, t.Calls[0], room), t.Allowance)
	}
	results, demands := make([]tool.Result, len(t.Calls)), make([]compaction.Demand, len(t.Calls))
	if err := inParallel(len(t.Calls), func(i int) error {
		results[i] = env.runTool(ctx, t.Calls[i], room)
		results[i].Text, results[i].Long = results[i].Whole(), nil // they divide their room, so none can wait
		demands[i] = t.Allowance.Demand(results[i].Text, results[i].Paged)
		return nil
	}); err != nil {
		return nil, err
	}
	rooms, fitted := t.Allowance.Divide(demands), make([]session.CallResult, len(t.Calls))
	err := inParallel(len(t.Calls), func(i int) (err error) {
		result := results[i]
		if result.Paged && rooms[i] < room && demands[i].Chars > rooms[i] {
			result = env.runTool(ctx, t.Calls[i], rooms[i])
			result.Notes = append(results[i].Notes, result.Notes...)
		}
		fitted[i], err = env.fit(ctx, t.Calls[i].ID, result, t.Allowance, rooms[i])
		return err
	})
	return session.ToolsRan{Results: fitted}, err
}

// inParallel does the first of n pieces of work itself, so that a lone one costs no goroutine.
func inParallel(n int, work func(i int) error) error {
	run := func(i int) (err error) {
		defer recoverAsError(&err)
		return work(i)
	}
	if n == 1 {
		return run(0)
	}
	var others errgroup.Group
	others.SetLimit(maxParallelCalls - 1)
	for i := 1; i < n; i++ {
		others.Go(func() error { return run(i) })
	}
	return cmp.Or(run(0), others.Wait())
}

// runTool makes a tool's panic the call's result: the tool is at fault, and the session is sound.
func (env *taskEnv) runTool(ctx context.Context, request events.ToolCall, room int) (result tool.Result) {
	call := tool.Call{ToolCall: request, SessionID: env.sessionID, Room: room}
	defer func() {
		if p := recover(); p != nil {
			env.Logger.Error("a tool panicked", "session", env.sessionID, "tool", call.Name, "error", p, "stack", string(debug.Stack()))
			result = tool.Failure(call, errPanicked)
		}
	}()
	if own, ok := env.ownTools[call.Name]; ok {
		return tool.Run(ctx, own, call)
	}
	return env.workspace.Run(ctx, call)
}

func (env *taskEnv) awaitJob(ctx context.Context, t session.AwaitJob) (session.Outcome, error) {
	waiting, cancel := ctx, func() {}
	if !t.Until.IsZero() {
		waiting, cancel = context.WithDeadline(ctx, t.Until)
	}
	defer cancel()
	result := env.workspace.AwaitJob(waiting, t.Job)
	if waiting.Err() != nil {
		return session.Facts{}, nil // Next sees that the time is up
	}
	result.Text = t.Output + result.Text
	return env.finishCall(ctx, t.CallID, result, t.Allowance)
}

// finishCall ends a call that may have changed files. They are saved before the
// result is, so that no journal is ever ahead of its workspace.
func (env *taskEnv) finishCall(ctx context.Context, callID string, result tool.Result, allowance compaction.Allowance) (session.ToolsRan, error) {
	checkpoint, note, err := env.workspace.Checkpoint(ctx)
	if err != nil {
		return session.ToolsRan{}, fmt.Errorf("checkpoint: %w", err)
	}
	result, done, err := env.load(ctx, result)
	if err != nil {
		return session.ToolsRan{}, err
	}
	defer done()
	if note != "" {
		result.Text += "\n" + note
	}
	fitted, err := env.fit(ctx, callID, result, allowance, allowance.Divide([]compaction.Demand{allowance.Demand(result.Text, false)})[0])
	return session.ToolsRan{Results: []session.CallResult{fitted}, Checkpoint: checkpoint}, err
}

// fit cuts a result to its room, and stores the whole text if it was cut.
func (env *taskEnv) fit(ctx context.Context, callID string, result tool.Result, allowance compaction.Allowance, room int) (session.CallResult, error) {
	if result.Parks() { // the rest is for what ends the wait
		room = allowance.Chars / 2
	}
	parts := allowance.Cap(callID, events.ToolOutput{Text: result.Text, Blobs: result.Images, IsError: result.IsError}, room)
	if handle := parts[0].Handle; handle != "" {
		if err := env.Store.PutObject(ctx, env.sessionID, handle, []byte(result.Text)); err != nil {
			return session.CallResult{}, fmt.Errorf("storing a tool's output: %w", err)
		}
	}
	return session.CallResult{Parts: parts, Notes: result.Notes, Wait: result.Wait, SubGoals: result.SubGoals}, nil
}
