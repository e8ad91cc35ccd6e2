package actors

import (
	"context"
	"time"

	"harness-node/actors/session"
	"harness-node/internal/util/clock"
	"harness-node/providers"
)

const (
	// summaryDeadline bounds one call for a summary, even one that keeps streaming.
	summaryDeadline = 10 * time.Minute
	// summaryPause separates the quick tries for a summary.
	summaryPause = 250 * time.Millisecond
)

// callModel is the one place in which a session calls a model.
func (env taskEnv) callModel(ctx context.Context, request *providers.Request, onDelta func(providers.Delta)) session.ModelCall {
	reply, err := env.Models.Stream(ctx, request, onDelta)
	return session.ModelCall{Request: request, Reply: reply, Err: err}
}

func unwatched(providers.Delta) {}

func (env taskEnv) callWorker(ctx context.Context, t session.CallWorker) session.Outcome {
	live := newLiveText(env)
	call := env.callModel(ctx, t.Request, live.add)
	live.end(call.Answered())
	return session.WorkerReplied{ModelCall: call}
}

func (env taskEnv) evaluate(ctx context.Context, t session.Evaluate) session.Outcome {
	return session.Evaluated{ModelCall: env.callModel(ctx, t.Request, unwatched), Revision: t.Revision}
}

// writeSummary makes calls until the summarizer has a summary or gives up. Each is
// charged to a copy of the goal, so that a long summary cannot run far past a limit.
func (env taskEnv) writeSummary(ctx context.Context, t session.WriteSummary) session.Outcome {
	result := session.Summarized{Plan: t.Plan}
	for ctx.Err() == nil && (t.Goal == nil || t.Goal.Exhausted(now()) == "") {
		request, deadline := t.Summarizer.Request(), summaryDeadline
		if request.Flex { // it may queue for as long before it begins
			deadline *= 2
		}
		callCtx, cancel := context.WithTimeout(ctx, deadline)
		call := env.callModel(callCtx, request, unwatched)
		cancel()
		result.Model, result.Calls, result.Usage = call.Request.Model, result.Calls+1, result.Usage.Add(call.Reply.Usage)
		if t.Goal != nil {
			t.Goal.Charge(1, call.Reply.Usage)
		}
		if result.Err = t.Summarizer.Advance(call.Reply, call.Err); result.Err != nil {
			break
		}
		if summary, done := t.Summarizer.Summary(); done {
			result.Summary = summary
			break
		}
		if call.Err != nil {
			_ = clock.Sleep(ctx, summaryPause) // the loop's condition sees the error
		}
	}
	return result
}
