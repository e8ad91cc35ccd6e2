package session

import (
	"cmp"
	"errors"
	"math"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/providers"
)

const (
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
func (s *State) makeRoom(w World, incoming compaction.Size) Action {
	h, budget := &s.History, s.budget(w, s.worker())
	if s.Retry.Slows >= slowsToFold && h.Tokens(budget.Prefix) >= max(slowTokens, 2*h.TokensAfterFold) {
		budget.Trigger = min(budget.Trigger, h.Tokens(budget.Prefix)*3/4)
	}
	need := h.Need(budget, incoming)
	if need == compaction.NeedNone {
		return nil
	}
	plan, ok := h.Plan(budget, need, incoming, s.pinned())
	hopeless := !ok && (h.Refused && need == compaction.NeedNow || budget.Validate() != nil) || s.Retry.Overflows >= maxOverflows
	switch {
	case hopeless && s.Turn != nil && incoming == compaction.Size{}:
		return s.fail(events.PauseProviderError,
			"no request fits the model's limits of %d tokens and %d bytes: %s", budget.Window, h.ByteLimit(), budget.Prefix.Describe(h.Density))
	case !ok:
		return nil
	case plan.Mechanical:
		return CompactMechanically{plan: plan}
	}
	return s.summarize(w, plan, s.settings(w).CompactionModel)
}

func (s *State) requestedCompaction(w World) Action {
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
	return summary, s.History.CompactedEvent(s.budget(w, s.worker()), plan, digest, summary.Message.ID)
}

// CompactMechanically drops old messages with no summary from a model. There is nothing
// to wait for, so it is its own outcome. It is a task because it takes two events.
type CompactMechanically struct {
	untilStopped
	plan compaction.Plan
}

func (t CompactMechanically) settle(s *State, w World) []events.Body {
	summary, record := s.fold(w, t.plan, s.History.DigestWithoutModel(s.budget(w, s.worker()), t.plan, s.pinned()))
	return []events.Body{summary, record}
}

// WriteSummary makes the model calls for one summary. Its outcome is Summarized.
type WriteSummary struct {
	untilStopped
	Plan       compaction.Plan
	Summarizer *compaction.Summarizer
	// Goal is a copy, against whose limits the calls are tested. It is nil outside a goal.
	Goal *goal.State
}

func (s *State) summarize(w World, plan compaction.Plan, model string) WriteSummary {
	model = cmp.Or(model, s.worker())
	task := WriteSummary{Plan: plan, Summarizer: s.History.Summarizer(plan, s.request(w, model),
		s.budget(w, s.worker()), s.budget(w, model), model == s.worker(), s.settings(w).CompactionInstructions)}
	if s.forGoal() && s.CompactRequest == nil {
		task.Goal = new(*s.Goal)
	} else if s.Goal.Capped() && s.CompactRequest == nil {
		task.Goal = new(*s.Goal)
		task.Goal.Terms.MaxSteps, task.Goal.Terms.Deadline = math.MaxInt, time.Time{} // only its caps bind other work
	}
	return task
}

// Summarized is the outcome of WriteSummary. It has neither a summary nor an error
// if a limit cut the calls short.
type Summarized struct {
	Plan    compaction.Plan
	Summary string
	Err     error
	Model   string
	Calls   int
	Usage   events.Usage
	// Held says that the limit was a shared one.
	Held bool
}

func (o Summarized) bill() events.UsageAdded {
	return events.UsageAdded{Purpose: events.PurposeSummary, Calls: o.Calls, Usage: o.Usage}
}

func (o Summarized) settle(s *State, w World) []events.Body {
	if o.Held {
		return append(Bill(o), Held()...)
	}
	if o.Summary == "" && o.Err == nil {
		return []events.Body{new(o.bill())}
	}
	if fault := classify(o.Err); fault != nil && fault.Class == providers.NoCapacity {
		return append(Bill(o), s.stalledEvent(s.capacityStall(w, events.PurposeSummary, fault)))
	}
	budget := s.budget(w, s.worker())
	digest := s.History.Digest(budget, o.Plan, s.pinned(), o.Summary)
	if o.Err != nil || !s.History.Shrinks(budget, o.Plan, digest) {
		return []events.Body{&events.CompactionFailed{
			Error: ErrorText(cmp.Or(o.Err, errFreesNothing)), FreesNothing: o.Err == nil,
			Tokens: s.History.Tokens(budget.Prefix), Calls: o.Calls, Usage: o.Usage,
		}}
	}
	summary, record := s.fold(w, o.Plan, digest)
	summary.Message.Model, record.Calls, record.Usage = o.Model, o.Calls, o.Usage
	return []events.Body{summary, record}
}
