package actors_test

import (
	"reflect"
	"slices"
	"time"

	"harness-node/events"
)

// rounding allows for sums of dollars that were added up in different orders.
const rounding = 1e-9

// turnsStayWithinLimit requires that a goal opens no turn once it has completed max_turns.
func turnsStayWithinLimit(r *record) {
	for e, added := range each[*events.MessageAdded](r.own) {
		if s := r.standings[e.Seq-1]; added.Message.Origin == events.OriginGoal && !s.inTurn {
			r.hold(s.turns < s.goal.MaxTurns, e.Seq, "a turn opens after %d of %d", s.turns, s.goal.MaxTurns)
		}
	}
}

// callsStayWithinLimits requires that no model call, of any purpose, begins once a
// limit is spent: neither one of the session's own goal, nor one of any goal above it.
func callsStayWithinLimits(r *record) {
	for i, t := range r.tasks {
		if !t.callsModel() {
			continue
		}
		// The calls for one summary all go by the limits under which the first began.
		for i > 0 && r.sameSummary(r.tasks[i-1], r.tasks[i]) {
			i--
		}
		// A sub-goal keeps the share that it was given, whatever becomes of the limits above it.
		for payer, seq := r, r.tasks[i].after; payer != nil; payer, seq = payer.parent, payer.planned {
			s := payer.standings[seq]
			if !s.forGoal() {
				break
			}
			limits, spent := s.goal.Limits, payer.spentOn(s.since, t)
			r.hold(spent.Steps < limits.MaxSteps &&
				(limits.MaxTokens == 0 || spent.Tokens < limits.MaxTokens) &&
				(limits.MaxCostUSD == 0 || spent.CostUSD < limits.MaxCostUSD+rounding) &&
				(limits.Deadline.IsZero() || t.began.Before(limits.Deadline)),
				t.after, "a call for %s begins at %s, when the goal of %s has spent %+v of %+v", t.kind, t.began, payer.id, spent, limits)
		}
	}
}

func (r *record) sameSummary(first, second task) bool {
	return first.kind == summaryTask && second.kind == summaryTask &&
		!first.cancelled && second.began.Sub(first.ended) < time.Second && r.billOf(first) > second.after
}

// spentOn is what the goal that was set at since had spent, with its sub-goals, when a call began.
//
// A call's size is not known before it ends, so each session may pass its share of
// tokens and dollars with its last call. Those last calls cannot be held against a
// sub-goal that runs beside them, but they count in full against the goal's own session.
func (r *record) spentOn(since uint64, next task) (spent events.Spent) {
	add := func(calls []task, spareLast bool) {
		calls = slices.DeleteFunc(calls, func(t task) bool { return !t.began.Before(next.began) })
		for i, t := range calls {
			if spent.Steps++; !spareLast || i < len(calls)-1 {
				spent.Tokens, spent.CostUSD = spent.Tokens+t.usage.Total(), spent.CostUSD+t.usage.CostUSD
			}
		}
	}
	forGoal := func(seq uint64) bool { return r.standings[seq].forGoal() && r.standings[seq].since == since }
	add(slices.DeleteFunc(r.paidCalls(), func(t task) bool { return !forGoal(t.after) }), false)
	for _, child := range r.children {
		for _, member := range child.family() {
			if forGoal(child.planned) {
				add(member.paidCalls(), next.session != r.id && next.session != member.id)
			}
		}
	}
	return spent
}

// paidCalls lists the model calls that the session must know to have cost something. A fork
// inherits those in its copied events. A call is excused if an outage came before its bill was written.
func (r *record) paidCalls() (calls []task) {
	if r.source != nil {
		calls = slices.DeleteFunc(r.source.paidCalls(), func(t task) bool { return r.source.billOf(t) >= r.own[0].Seq })
	}
	for _, t := range r.tasks {
		if t.usage.Total() == 0 {
			continue
		}
		bill := r.billOf(t)
		if !slices.ContainsFunc(r.outages, func(o outage) bool {
			return !o.clean && !o.from.Before(t.began) && bill > r.seqAt(o.from)
		}) {
			calls = append(calls, t)
		}
	}
	return calls
}

// billOf is the first event after the start of a call that has a cost of the session's own.
// If there is none, it lies beyond the journal.
func (r *record) billOf(t task) uint64 {
	for _, e := range r.all[t.after:] {
		if usageOf(e).Total() > 0 {
			return e.Seq
		}
	}
	return uint64(len(r.all) + 1)
}

// usageOf goes by the field's name, so that it holds for events that are yet to be declared.
func usageOf(e events.Event) (usage events.Usage) {
	if field := reflect.ValueOf(e.Body).Elem().FieldByName("Usage"); field.IsValid() && !is[*events.ChildReported](e) && !is[*events.ChildSpent](e) {
		usage, _ = reflect.TypeAssert[events.Usage](field)
	}
	return usage
}

// everyCallIsBilled requires that the usage which the operator is shown is what the providers
// charged for the session and its sub-goals, with estimates in place of the calls that were lost in an outage.
func everyCallIsBilled(r *record) {
	if r.source != nil { // it starts with the original's bill
		return
	}
	var least, most events.Usage
	for _, member := range r.family() {
		for _, t := range member.paidCalls() {
			least = least.Add(t.usage)
		}
		for _, t := range member.tasks {
			most = most.Add(t.usage)
		}
		for _, e := range member.estimates() {
			least, most = least.Add(usageOf(e)), most.Add(usageOf(e))
		}
	}
	shown := r.view().Usage.Usage
	r.require(least.Total() <= shown.Total() && shown.Total() <= most.Total() && least.CostUSD-rounding <= shown.CostUSD && shown.CostUSD <= most.CostUSD+rounding,
		"%s shows a usage of %+v, which is not between %+v and %+v", r.id, shown, least, most)
}

// estimates are the events that charge for a call which was lost in an outage.
func (r *record) estimates() (all []events.Event) {
	for e, added := range each[*events.UsageAdded](r.own) {
		if added.Usage.Estimated && is[*events.SessionRecovered](r.all[e.Seq-2]) {
			all = append(all, e)
		}
	}
	return all
}

// lostCallsAreCharged requires an estimate for a call that was in flight when its node died, unless
// the session had stopped wanting it. There is at most one for each recovery.
func lostCallsAreCharged(r *record) {
	for _, t := range r.tasks {
		lost := t.callsModel() && t.kind != taskKind(events.PurposeRenewal) && t.cancelled && r.outageAt(t.ended)
		if !lost || r.seqAt(t.ended) != t.after || int(t.after) == len(r.all) || !is[*events.SessionRecovered](r.all[t.after]) {
			continue
		}
		// A deadline that has passed since shows the call as one that would not have been made.
		deadline := r.standings[t.after].goal.Deadline
		r.hold(slices.ContainsFunc(r.estimates(), func(e events.Event) bool { return e.Seq > t.after }) || !deadline.IsZero() && deadline.Before(r.all[t.after].Time),
			t.after+1, "a lost call for %s is not charged", t.kind)
	}
}

// eachCallHasOneSession requires that the sessions' own usages add up to that of their tree, and that a fork inherits none.
func eachCallHasOneSession(r *record) {
	var own, tree events.Usage
	for _, e := range r.own {
		own = own.Add(usageOf(e))
	}
	r.require(r.view().OwnUsage.Total() == own.Total(), "%s shows %+v as its own, and its own events hold %+v", r.id, r.view().OwnUsage, own)
	for _, member := range r.family() {
		tree = tree.Add(member.view().OwnUsage)
	}
	r.require(r.source != nil || r.view().Usage.Total() == tree.Total(), "%s shows %+v, and its tree has used %+v", r.id, r.view().Usage, tree)
}

// capsBindTheSession requires that no call begins, for whatever work, once the session's own calls
// have spent the tokens or the dollars of its goal, until the goal is replaced or cleared.
func capsBindTheSession(r *record) {
	var caps events.Limits
	var spent events.Usage
	for i, e := range r.all {
		switch body := e.Body.(type) {
		case *events.GoalSet:
			caps, spent = body.Limits, events.Usage{}
		case *events.GoalUpdated:
			caps = body.Limits
		case *events.GoalResumed:
			caps = body.Limits
		case *events.GoalCleared:
			caps = events.Limits{}
		}
		if caps.MaxTokens > 0 || caps.MaxCostUSD > 0 {
			spent = spent.Add(usageOf(e))
		}
		over := caps.MaxTokens > 0 && spent.Total() >= caps.MaxTokens || caps.MaxCostUSD > 0 && spent.CostUSD > caps.MaxCostUSD+rounding
		r.hold(!over || !slices.ContainsFunc(r.tasks, func(t task) bool { return t.callsModel() && t.kind != summaryTask && t.after == uint64(i+1) }),
			e.Seq, "a call begins when %+v are spent of %+v", spent, caps)
	}
}
