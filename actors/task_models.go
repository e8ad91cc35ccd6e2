package actors

import (
	"context"
	"errors"
	"time"

	"harness-node/actors/budget"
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

// callModel is the one place in which a session calls a model. The call first waits until its
// likely cost fits under the limits that the session shares with others.
func (env *taskEnv) callModel(ctx context.Context, request *providers.Request, onDelta func(providers.Delta)) session.ModelCall {
	call := session.ModelCall{Request: request}
	if limits := func() []budget.Limit { return env.limits(env.payer) }; len(limits()) > 0 {
		var settle func(costUSD float64)
		if settle, call.Err = env.Ledger.Reserve(ctx, limits, env.likely.CostUSD); call.Err != nil {
			return call
		}
		defer func() { settle(call.Reply.Usage.CostUSD) }()
	}
	call.Reply, call.Err = env.Models.Stream(ctx, request, onDelta)
	return call
}

// unlessHeld is the outcome of a task with one call, unless a shared limit kept that call from being made.
func unlessHeld(call session.ModelCall, outcome session.Outcome) session.Outcome {
	if errors.Is(call.Err, budget.ErrClosed) {
		return session.Held()
	}
	return outcome
}

func unwatched(providers.Delta) {}

func (env *taskEnv) callWorker(ctx context.Context, t session.CallWorker) session.Outcome {
	live := newLiveText(env)
	if h := env.find(env.sessionID); h != nil {
		h.writing.Store(live)
		defer h.writing.CompareAndSwap(live, nil)
	}
	call := env.callModel(ctx, t.Request, live.add)
	live.end(call.Answered())
	return unlessHeld(call, session.WorkerReplied{ModelCall: call})
}

func (env *taskEnv) evaluate(ctx context.Context, t session.Evaluate) session.Outcome {
	call := env.callModel(ctx, t.Request, unwatched)
	return unlessHeld(call, session.Evaluated{ModelCall: call, Revision: t.Revision})
}

// writeSummary makes calls until the summarizer has a summary or gives up. Each is
// charged to a copy of the goal, so that a long summary cannot run far past a limit.
func (env *taskEnv) writeSummary(ctx context.Context, t session.WriteSummary) session.Outcome {
	result := session.Summarized{Plan: t.Plan}
	for ctx.Err() == nil && (t.Goal == nil || t.Goal.Exhausted(now()) == "") {
		request, deadline := t.Summarizer.Request(), summaryDeadline
		if request.Flex { // it may queue for as long before it begins
			deadline *= 2
		}
		callCtx, cancel := context.WithTimeout(ctx, deadline)
		call := env.callModel(callCtx, request, unwatched)
		cancel()
		if result.Held = errors.Is(call.Err, budget.ErrClosed); result.Held {
			break
		}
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
