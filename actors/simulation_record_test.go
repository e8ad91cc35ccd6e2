package actors_test

import (
	"fmt"
	"iter"
	"sort"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

// record is all that an invariant may know of one session: its journal, its
// part of the ledger, and the operator's orders. Nothing in it comes from the
// core's state, so a fault in the core cannot hide itself.
type record struct {
	*lab
	// all is the journal, and own the part of it that was not copied by a fork.
	all, own []events.Event
	// standings has one entry for each seq, from zero.
	standings []standing
	tasks     []task
	orders    []*order
	outages   []outage

	// source is the session that this one was forked from.
	parent, source *record
	children       []*record
	// planned is the parent's event that planned this session.
	planned uint64
}

// standing is where a session stands after an event, by the rules in the manual.
type standing struct {
	goal events.Goal
	// since is the event that set the goal. It is zero if there is none, or it is achieved.
	since  uint64
	paused bool
	// turns counts the goal's completed turns.
	turns            int
	inTurn, goalTurn bool
}

func (s standing) active() bool { return s.since != 0 && !s.paused }

// forGoal reports whether what the session does now is the goal's work, and under its limits.
func (s standing) forGoal() bool { return s.active() && (s.goalTurn || !s.inTurn) }

func (s standing) after(e events.Event) standing {
	switch body := e.Body.(type) {
	case *events.GoalSet:
		s = standing{goal: body.Goal, since: e.Seq, inTurn: s.inTurn}
	case *events.GoalUpdated:
		s.goal, s.paused = body.Goal, false
	case *events.GoalResumed:
		s.goal.Limits, s.paused = body.Limits, false
	case *events.GoalPaused:
		s.paused = true
	case *events.GoalAchieved, *events.GoalCleared:
		s = standing{inTurn: s.inTurn}
	case *events.MessageAdded:
		if m := body.Message; !s.inTurn && m.Role == events.RoleUser && !m.Summary {
			s.inTurn, s.goalTurn = true, s.active() && (m.Origin == events.OriginGoal || body.Input > s.since)
		}
	case *events.TurnEnd:
		if s.goalTurn && body.Outcome == events.OutcomeCompleted {
			s.turns++
		}
		s.inTurn, s.goalTurn = false, false
	}
	return s
}

// records gathers the record of every session of the run, parents first.
func (s *simulation) records() (all []*record) {
	for _, root := range s.roots {
		r := s.recordOf(root)
		if root != s.lab {
			r.source = all[0]
		}
		all = append(all, r.family()...)
	}
	return all
}

func (s *simulation) recordOf(l *lab) *record {
	r := &record{lab: l, all: l.events(), standings: []standing{{}}, tasks: l.tasks(), outages: l.ledger.outages}
	r.own = r.all
	for i, e := range r.all {
		r.standings = append(r.standings, r.standings[i].after(e))
		if is[*events.SessionForked](e) {
			r.own = r.all[i:]
		}
	}
	for _, o := range s.orders {
		if o.session == l.id {
			r.orders = append(r.orders, o)
		}
	}
	for e, plan := range each[*events.ChildrenPlanned](r.own) {
		for _, planned := range plan.Children {
			if child := s.recordOf(l.of(planned.SessionID)); len(child.all) > 0 { // else it was stopped before it started
				child.parent, child.planned = r, e.Seq
				r.children = append(r.children, child)
			}
		}
	}
	return r
}

// family lists the session and its descendants.
func (r *record) family() []*record {
	family := []*record{r}
	for _, child := range r.children {
		family = append(family, child.family()...)
	}
	return family
}

// seqAt is the last event that had been written, or was being written, at a time.
func (r *record) seqAt(at time.Time) uint64 {
	return uint64(sort.Search(len(r.all), func(i int) bool { return r.all[i].Time.After(at) }))
}

// hold fails the test unless ok, and shows the journal up to the event in question.
func (r *record) hold(ok bool, seq uint64, format string, args ...any) {
	r.t.Helper()
	if !ok {
		r.t.Errorf("%s, event %d: %s\n%s", r.id, seq, fmt.Sprintf(format, args...), traceOf(r.disk.journal(r.id)[:seq]))
	}
}

func is[B events.Body](e events.Event) bool {
	_, ok := e.Body.(B)
	return ok
}

// each yields the events of one type, with their bodies.
func each[B events.Body](list []events.Event) iter.Seq2[events.Event, B] {
	return func(yield func(events.Event, B) bool) {
		for _, e := range list {
			if body, ok := e.Body.(B); ok && !yield(e, body) {
				return
			}
		}
	}
}

// accepted yields the acknowledged orders of one type, with their commands.
func accepted[C session.Command](r *record) iter.Seq2[*order, C] {
	return func(yield func(*order, C) bool) {
		for _, o := range r.orders {
			if command, ok := o.command.(C); ok && !o.acknowledged.IsZero() && !yield(o, command) {
				return
			}
		}
	}
}
