package actors_test

import (
	"cmp"
	"slices"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

const (
	// instant is time enough for the appends that a stop needs, and for nothing else.
	instant = 10 * time.Millisecond
	// recovery is time enough, after an outage, for a session to be taken up and to reach its sub-goals.
	recovery = 4 * time.Second
)

// promptly is the time by which something that was asked for at a time has to be done.
func (r *record) promptly(asked time.Time) time.Time {
	by := asked.Add(instant)
	for _, o := range r.outages {
		if end := o.to.Add(recovery); !o.from.After(by) && end.After(by) {
			by = end
		}
	}
	return by
}

// nextWanted is when the session was next given work after a stop. Besides a
// later order, that is a prompt which was waiting for the stopped turn to end.
func (r *record) nextWanted(stop *order) time.Time {
	wanted := time.Now()
	for _, o := range slices.Backward(r.orders[slices.Index(r.orders, stop):]) {
		switch o.command.(type) {
		case session.Prompt, session.PursueGoal, session.ResumeGoal, session.Compact:
			wanted = o.sent
		}
	}
	seq := stop.seq()
	for end := range each[*events.TurnEnd](r.all[seq:]) {
		for _, added := range each[*events.MessageAdded](r.all[end.Seq:]) {
			if 0 < added.Input && added.Input < seq && !r.standings[seq].active() && end.Time.Before(wanted) {
				return end.Time
			}
		}
		break
	}
	return wanted
}

// seq is the event that the order caused or, if it caused none, the last one before it.
func (o *order) seq() uint64 { return cmp.Or(o.result.Seq, o.result.Session.Seq) }

// nothingSurvivesAnAbort requires that an abort is acknowledged at once, and that from then until more
// work is asked for, no model call, tool or check runs in the session's tree, and none has its result stored.
func nothingSurvivesAnAbort(r *record) {
	for o := range accepted[session.Abort](r) {
		r.hold(!o.acknowledged.After(r.promptly(o.sent)), o.seq(), "the abort took %s", o.acknowledged.Sub(o.sent))
		by, wanted := r.promptly(o.acknowledged), r.nextWanted(o)
		r.requireStopped(o.seq(), o.acknowledged, wanted)
		for _, member := range r.family() {
			if by.Before(wanted) {
				seq := member.seqAt(by)
				member.hold(!member.standings[seq].inTurn && !member.standings[seq].active(), seq, "it is not at rest after the abort of %s", r.id)
				if member != r {
					member.requireStopped(seq, by, wanted)
				}
			}
		}
	}
}

// requireStopped requires that the tasks from before an event are over by a time,
// and that no task begins and no result is stored between that event and wanted.
func (r *record) requireStopped(seq uint64, by, wanted time.Time) {
	r.t.Helper()
	for _, t := range r.tasks {
		if t.after < seq {
			r.hold(!t.ended.IsZero() && !t.ended.After(by), seq, "a %s task goes on for %s after an abort", t.kind, t.ended.Sub(by))
		} else {
			r.hold(!t.began.Before(wanted), t.after, "a %s task begins after an abort", t.kind)
		}
	}
	for _, e := range r.all[seq:] {
		r.hold(!isResult(e) || !e.Time.Before(wanted), e.Seq, "a result is stored after an abort")
	}
}

// isResult reports whether an event holds what a model, a tool or a check came back with, or follows from that.
func isResult(e events.Event) bool {
	switch body := e.Body.(type) {
	case *events.MessageAdded:
		m := body.Message
		return m.Summary || m.Role != events.RoleUser && m.Origin != events.OriginRuntime
	case *events.HistoryCompacted, *events.GoalChecked, *events.GoalEval, *events.GoalAchieved:
		return true
	}
	return false
}

// pauseIsGentle requires that a pause holds the whole tree until more work is asked for,
// and loses nothing: running tools finish, and no sub-goal is given up.
func pauseIsGentle(r *record) {
	for o := range accepted[session.PauseGoal](r) {
		if o.result.Seq == 0 || !r.standings[o.seq()-1].forGoal() {
			continue
		}
		by, until := r.promptly(o.acknowledged), r.nextOrder(o)
		for _, member := range r.family() {
			for _, t := range member.tasks {
				goesOn := t.began.After(by) || t.kind != toolTask && t.ended.After(by)
				member.hold(!goesOn || !t.began.Before(until) || !by.Before(until), t.after, "a %s task runs during a pause", t.kind)
				cut := t.call.Name == "bash" && t.cancelled && t.ended.After(o.sent) && t.ended.Before(until)
				member.hold(!cut || r.outageAt(t.ended), t.after, "a pause cuts a tool short")
			}
		}
		for e := range each[*events.ChildrenAborted](r.all[o.seq():]) {
			r.hold(!e.Time.Before(until), e.Seq, "a pause aborts sub-goals")
		}
	}
}

// nextOrder is when the session's tree was next told to go on or to stop for good.
func (r *record) nextOrder(pause *order) time.Time {
	next := r.nextWanted(pause)
	for _, member := range r.family() {
		for _, o := range member.orders {
			switch o.command.(type) {
			case session.Abort, session.ClearGoal:
				if o.sent.After(pause.sent) && o.sent.Before(next) {
					next = o.sent
				}
			}
		}
	}
	return next
}

// outageAt reports whether a task that ended at this time may have been ended by an outage.
func (r *record) outageAt(at time.Time) bool {
	return slices.ContainsFunc(r.outages, func(o outage) bool { return !o.clean && !at.Before(o.from) && !at.After(o.to) })
}
