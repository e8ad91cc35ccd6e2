package actors

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/tool"
)

// maxParallelCalls bounds the read-only calls of one session that run at once.
const maxParallelCalls = 8

func (env taskEnv) runTools(ctx context.Context, t session.RunTools) (session.Outcome, error) {
	if !t.ReadOnly {
		return env.finishCall(ctx, t.Calls[0].ID, env.runTool(ctx, t.Calls[0], t.Allowance), t.Allowance)
	}
	results := make([]session.CallResult, len(t.Calls))
	run := func(i int) (err error) {
		defer recoverAsError(&err)
		results[i], err = env.fit(ctx, t.Calls[i].ID, env.runTool(ctx, t.Calls[i], t.Allowance), t.Allowance)
		return err
	}
	var others errgroup.Group
	others.SetLimit(maxParallelCalls)
	for i := 1; i < len(t.Calls); i++ {
		others.Go(func() error { return run(i) })
	}
	err := cmp.Or(run(0), others.Wait())
	return session.ToolsRan{Results: results}, err
}

func (env taskEnv) runTool(ctx context.Context, request events.ToolCall, allowance compaction.Allowance) tool.Result {
	call := tool.Call{ToolCall: request, SessionID: env.sessionID, Room: allowance.Chars}
	if own, ok := env.ownTools[call.Name]; ok {
		return tool.Run(ctx, own, call)
	}
	return env.workspace.Run(ctx, call)
}

func (env taskEnv) awaitJob(ctx context.Context, t session.AwaitJob) (session.Outcome, error) {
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
func (env taskEnv) finishCall(ctx context.Context, callID string, result tool.Result, allowance compaction.Allowance) (session.ToolsRan, error) {
	checkpoint, note, err := env.workspace.Checkpoint(ctx)
	if err != nil {
		return session.ToolsRan{}, fmt.Errorf("checkpoint: %w", err)
	}
	if note != "" {
		result.Text += "\n" + note
	}
	fitted, err := env.fit(ctx, callID, result, allowance)
	return session.ToolsRan{Results: []session.CallResult{fitted}, Checkpoint: checkpoint}, err
}

// fit cuts a result to the allowance, and stores the whole text if it was cut.
func (env taskEnv) fit(ctx context.Context, callID string, result tool.Result, allowance compaction.Allowance) (session.CallResult, error) {
	if result.Parks() { // the rest is for what ends the wait
		allowance.Chars /= 2
	}
	parts := allowance.Cap(callID, events.ToolOutput{Text: result.Text, Blobs: result.Images, IsError: result.IsError})
	if handle := parts[0].Handle; handle != "" {
		if err := env.Store.PutObject(ctx, env.sessionID, handle, []byte(result.Text)); err != nil {
			return session.CallResult{}, fmt.Errorf("storing a tool's output: %w", err)
		}
	}
	return session.CallResult{Parts: parts, Wait: result.Wait, SubGoals: result.SubGoals}, nil
}
