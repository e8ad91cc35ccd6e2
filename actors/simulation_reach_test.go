package actors_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"harness-node/actors/session"
	"harness-node/events"
)

// situations are what the invariants are about. An invariant says nothing of a
// situation that no run comes upon, so a run of the default size has to reach each one.
var situations = map[string]func(*record) bool{
	"a goal achieved by its check alone":   achievedWith(func(g events.Goal) bool { return g.Evaluator == events.NoEvaluator }),
	"a goal achieved with no check":        achievedWith(func(g events.Goal) bool { return g.Check == "" }),
	"a failed check":                       hasTask(func(_ *record, t task) bool { return t.kind == checkTask && !t.cancelled && !t.passed }),
	"a goal checked despite changed tests": checkedDespiteChangedTests,
	"a goal achieved with tests_changed":   achievedWithTestsChanged,
	"a pause for changed tests":            pausedForChangedTests,
	"a goal achieved with hidden files":    achievedWith(func(g events.Goal) bool { return g.HiddenFiles != nil }),
	"a goal achieved with protected files": achievedWith(func(g events.Goal) bool { return g.Protect != nil }),
	"a changed goal":                       has[*events.GoalUpdated],
	"a goal's request after a fold": hasTask(func(r *record, t task) bool {
		return t.kind == workTask && r.standings[t.after].forGoal() && is[*events.HistoryCompacted](r.all[t.after-1])
	}),
	"an overflow":      has[*events.ContextOverflowed],
	"an approved call": hasTask(func(_ *record, t task) bool { return bytes.Contains(t.call.Arguments, []byte("risky")) }),
	"a recovery":       has[*events.SessionRecovered],
	"an eviction in the middle of a task": hasTask(func(r *record, t task) bool {
		return t.cancelled && slices.ContainsFunc(r.outages, func(o outage) bool { return o.evicted == r.id && o.from.Equal(t.ended) })
	}),

	"a renewal under a limit":      hasTask(renewsUnderLimit),
	"a call on flex under a limit": hasTask(usesFlexUnderLimit),
	"a wait for flex capacity":     waitsForFlex,
	"a refused request mended":     hasTask(mendIsKept),

	"a lost call charged by estimate": func(r *record) bool { return len(r.estimates()) > 0 },
	"a prompt held at a cap": func(r *record) bool {
		return slices.ContainsFunc(r.orders, func(o *order) bool { return o.result.Session != nil && o.result.Session.Held != "" })
	},

	"max_turns spent":            pausedBy("max_turns"),
	"max_steps spent":            pausedBy("max_steps"),
	"max_tokens spent":           pausedBy("max_tokens"),
	"max_cost_usd spent":         pausedBy("max_cost_usd"),
	"a deadline passed":          pausedBy("deadline"),
	"a sub-goal's share spent":   func(r *record) bool { return r.parent != nil && pausedBy("max_")(r) },
	"a sub-goal achieved":        func(r *record) bool { return r.parent != nil && has[*events.GoalAchieved](r) },
	"a sub-goal of a sub-goal":   func(r *record) bool { return r.parent != nil && r.parent.parent != nil },
	"a fork in mid-turn":         func(r *record) bool { return r.source != nil && r.standings[r.own[0].Seq].inTurn },
	"a goal achieved in a fork":  func(r *record) bool { return r.source != nil && has[*events.GoalAchieved](r) },
	"an abort of a work call":    stopDuring[session.Abort](workTask),
	"an abort of a tool":         stopDuring[session.Abort](toolTask),
	"an abort of a check":        stopDuring[session.Abort](checkTask),
	"an abort of an evaluation":  stopDuring[session.Abort](evaluationTask),
	"an abort of a summary":      stopDuring[session.Abort](summaryTask),
	"an abort of a working tree": stopOfTree[session.Abort],
	"an abort of a requested fold": hasTask(func(r *record, t task) bool {
		return is[*events.CompactionRequested](r.all[t.after-1]) && stopped[session.Abort](r, t)
	}),
	"a sub-goal resumed with its parent": func(r *record) bool { return r.parent != nil && has[*events.GoalResumed](r) },
	"a pause during a tool":              stopDuring[session.PauseGoal](toolTask),
	"a pause of a working tree":          stopOfTree[session.PauseGoal],
}

func has[B events.Body](r *record) bool { return slices.ContainsFunc(r.own, is[B]) }

func hasTask(match func(*record, task) bool) func(*record) bool {
	return func(r *record) bool { return slices.ContainsFunc(r.tasks, func(t task) bool { return match(r, t) }) }
}

func achievedWith(match func(events.Goal) bool) func(*record) bool {
	return func(r *record) bool {
		return slices.ContainsFunc(r.own, func(e events.Event) bool { return is[*events.GoalAchieved](e) && match(r.standings[e.Seq-1].goal) })
	}
}

func pausedBy(limit string) func(*record) bool {
	return func(r *record) bool {
		return slices.ContainsFunc(r.own, func(e events.Event) bool {
			paused, ok := e.Body.(*events.GoalPaused)
			return ok && paused.Reason == events.PauseBudget && strings.HasPrefix(paused.Detail, limit)
		})
	}
}

// stopped reports whether the operator sent a command of this type to one session while a task ran, in it or another.
func stopped[C session.Command](r *record, t task) bool {
	for o := range accepted[C](r) {
		if t.began.Before(o.sent) && t.ended.After(o.sent) {
			return true
		}
	}
	return false
}

func stopDuring[C session.Command](kind taskKind) func(*record) bool {
	return hasTask(func(r *record, t task) bool { return t.kind == kind && stopped[C](r, t) })
}

func stopOfTree[C session.Command](r *record) bool {
	return r.parent != nil && slices.ContainsFunc(r.tasks, func(t task) bool { return stopped[C](r.parent, t) })
}

// reach counts the seeds that came upon each situation.
type reach struct {
	mu    sync.Mutex
	runs  int
	seeds map[string]int
}

func (c *reach) add(records []*record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs++
	for name, reached := range situations {
		if slices.ContainsFunc(records, reached) {
			c.seeds[name]++
		}
	}
}

func (c *reach) report(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(situations)) {
		if c.seeds[name] == 0 && c.runs >= defaultSeeds {
			t.Errorf("none of %d seeds reached %s", c.runs, name)
		} else if testing.Verbose() {
			t.Logf("%5d of %d seeds reached %s", c.seeds[name], c.runs, name)
		}
	}
}
