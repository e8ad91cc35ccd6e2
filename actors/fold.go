package actors

import (
	"cmp"
	"context"
	"errors"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/clock"
	"harness-node/providers"
)

const (
	// summaryDeadline bounds one call for a summary, even one that keeps streaming.
	summaryDeadline = 10 * time.Minute
	// summaryPause separates the quick tries for a summary.
	summaryPause = 250 * time.Millisecond
	// slowsToFold first-token timeouts in a row are taken as a sign that a request
	// of slowTokens or more is too large to be served in time.
	slowsToFold = 2
	slowTokens  = 8192
	// maxOverflows bounds the attempts to find a request that the provider accepts.
	maxOverflows = 10
)

var errFreesNothing = errors.New("the summary is no shorter than what it would replace")

// makeRoom is the fold that has to come before incoming is added and the model
// is called, or nil.
func (s *State) makeRoom(w World, incoming compaction.Weight) Action {
	h, budget := &s.History, s.budget(w, s.worker())
	if s.Weather.Slows >= slowsToFold && h.Tokens(budget.Prefix) >= max(slowTokens, 2*h.Floor) {
		budget.Trigger = min(budget.Trigger, h.Tokens(budget.Prefix)*3/4)
	}
	need := h.Need(budget, incoming)
	if need == compaction.NeedNone {
		return nil
	}
	plan, ok := h.Plan(budget, need, incoming, s.pinned())
	hopeless := !ok && (h.Refused || budget.Validate() != nil) || s.Weather.Overflows >= maxOverflows
	switch {
	case hopeless && s.Turn != nil && incoming == compaction.Weight{}:
		return s.halt(w, failure(events.PauseProviderError,
			"no request fits the model's limits of %d tokens and %d bytes: %s", budget.Window, h.ByteLimit(), budget.Prefix.Describe(h.Density)))
	case !ok:
		return nil
	case plan.Mechanical:
		return foldMechanically{plan: plan}
	}
	return s.summarize(w, plan, s.settings(w).CompactionModel)
}

func (s *State) requestedFold(w World) Action {
	plan, _ := s.History.PlanTurns(s.CompactRequest.KeepTurns) // the request was refused if there is none
	return s.summarize(w, plan, cmp.Or(s.CompactRequest.Model, s.settings(w).CompactionModel))
}

func (s *State) pinned() compaction.Pinned {
	return compaction.Pinned{Goal: s.Goal.Restatement(), Pins: s.Pins}
}

// fold gives the two events of a compaction. The second makes it take effect.
func (s *State) fold(w World, plan compaction.Plan, digest compaction.Digest) (*events.MessageAdded, *events.HistoryCompacted) {
	summary := s.message(w, events.RoleUser, events.OriginRuntime, digest.Parts)
	summary.Message.Summary = true
	return summary, s.History.Record(s.budget(w, s.worker()), plan, digest, summary.Message.ID)
}

// foldMechanically folds with no model. It is its own outcome.
type foldMechanically struct {
	stoppable
	plan compaction.Plan
}

func (t foldMechanically) perform(context.Context, taskEnv) outcome { return t }

func (t foldMechanically) settle(s *State, w World) []events.Body {
	summary, record := s.fold(w, t.plan, s.History.Mechanical(s.budget(w, s.worker()), t.plan, s.pinned()))
	return []events.Body{summary, record}
}

// writeSummary makes the model calls for one summary.
type writeSummary struct {
	stoppable
	plan       compaction.Plan
	summarizer *compaction.Summarizer
	// goal is a copy, against whose limits the calls are tested. It is nil outside a goal.
	goal *goal.State
}

func (s *State) summarize(w World, plan compaction.Plan, model string) writeSummary {
	model = cmp.Or(model, s.worker())
	task := writeSummary{plan: plan, summarizer: s.History.Summarizer(plan, s.request(model),
		s.budget(w, s.worker()), s.budget(w, model), model == s.worker(), s.settings(w).CompactionInstructions)}
	if s.forGoal() && s.CompactRequest == nil {
		task.goal = new(*s.Goal)
	}
	return task
}

func (t writeSummary) perform(ctx context.Context, env taskEnv) outcome {
	result := summarized{plan: t.plan}
	for ctx.Err() == nil && (t.goal == nil || t.goal.Exhausted(time.Now()) == "") {
		request := t.summarizer.Request()
		callCtx, cancel := context.WithTimeout(ctx, summaryDeadline)
		reply, err := env.Models.Stream(callCtx, request, func(providers.Delta) {})
		cancel()
		result.model, result.calls, result.usage = request.Model, result.calls+1, result.usage.Add(reply.Usage)
		if t.goal != nil {
			t.goal.Charge(1, reply.Usage)
		}
		if result.err = t.summarizer.Advance(reply, err); result.err != nil {
			break
		}
		if summary, done := t.summarizer.Summary(); done {
			result.summary = summary
			break
		}
		if err != nil {
			_ = clock.Sleep(ctx, summaryPause)
		}
	}
	return result
}

// summarized has neither a summary nor an error if a limit cut the calls short.
type summarized struct {
	plan    compaction.Plan
	summary string
	err     error
	model   string
	calls   int
	usage   events.Usage
}

func (o summarized) bill() events.UsageAdded {
	return events.UsageAdded{Purpose: events.PurposeSummary, Calls: o.calls, Usage: o.usage}
}

func (o summarized) settle(s *State, w World) []events.Body {
	if o.summary == "" && o.err == nil {
		return []events.Body{new(o.bill())}
	}
	budget := s.budget(w, s.worker())
	digest := s.History.Digest(budget, o.plan, s.pinned(), o.summary)
	if o.err == nil && !s.History.Frees(budget, o.plan, digest) {
		o.err = errFreesNothing
	}
	if o.err != nil {
		return []events.Body{&events.CompactionFailed{Error: errorText(o.err), Tokens: s.History.Tokens(budget.Prefix), Calls: o.calls, Usage: o.usage}}
	}
	summary, record := s.fold(w, o.plan, digest)
	summary.Message.Model, record.Calls, record.Usage = o.model, o.calls, o.usage
	return []events.Body{summary, record}
}
