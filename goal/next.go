package goal

import (
	"fmt"
	"time"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// Task is work that a goal needs done between turns.
type Task int

// The tasks.
const (
	// Record means that there is nothing to do but journal the returned event.
	Record Task = iota
	Instruct
	Check
	// Compare takes the place of Check for a goal that has none.
	Compare
	Evaluate
)

// Next says what an active goal needs while no turn is open and no stop is under way.
// moved says that files may have changed since they were last compared.
func (g *State) Next(now time.Time, moved bool) (Task, events.Body) {
	switch {
	case g.Phase == Met:
		return Record, g.achievement()
	case g.Phase == Checking && g.Terms.Check != "":
		return Check, nil
	case g.Phase == Checking && (moved || g.Stale || g.protects()):
		return Compare, nil
	case g.judging():
		if body := g.decideAlone(); body != nil {
			return Record, body
		}
	}
	if stop := g.obstacle(now); stop != nil {
		return Record, stop
	}
	if g.judging() {
		return Evaluate, nil
	}
	return Instruct, nil
}

func (g *State) judging() bool { return g.Phase == Checking || g.Phase == Evaluating }

// decideAlone gives the outcome of a turn for which no evaluator is needed, or nil.
func (g *State) decideAlone() events.Body {
	alone := g.Terms.Evaluator == events.NoEvaluator
	switch found := g.shortfall(); {
	case found.unverifiable:
		return &events.StopDecided{Reason: events.PauseBlocked, Detail: found.reason}
	case found.forged && g.Warned:
		return &events.StopDecided{Reason: events.PauseTestsChanged, Detail: found.reason}
	case g.mayHaveGivenUp() && !alone && g.EvalFailures == 0:
		return nil
	case found.reason != "":
		return &events.GoalEval{Revision: g.Revision, Verdict: events.VerdictNotMet, Reason: found.reason}
	case alone:
		return &events.GoalEval{Revision: g.Revision, Verdict: events.VerdictMet, Reason: "the check passed"}
	}
	return nil
}

// obstacle is the reason to make no further model call, if there is one.
func (g *State) obstacle(now time.Time) *events.StopDecided {
	switch limit := g.Blocking(now); {
	case g.judging() && g.EvalFailures >= maxEvalFailures:
		return &events.StopDecided{Reason: events.PauseEvaluatorFailure, Detail: g.EvalError}
	case limit != "":
		return &events.StopDecided{Reason: events.PauseBudget, Detail: limit}
	case g.judging():
	case g.StuckTurns >= maxIdleTurns:
		return &events.StopDecided{Reason: events.PauseNoProgress, Detail: g.Explain(fmt.Sprintf("%d turns in a row changed no file and met the same failure", g.StuckTurns))}
	case g.IdleTurns >= maxIdleTurns:
		return &events.StopDecided{Reason: events.PauseNoProgress, Detail: g.Explain(fmt.Sprintf("%d turns in a row brought no new result", g.IdleTurns))}
	}
	return nil
}

// Explain adds to the cause of a pause what the worker said and how the check failed, if it did.
func (g *State) Explain(cause string) string {
	if !g.checkFailed() {
		return cause
	}
	if g.Report != "" {
		cause += "\nThe agent said: " + excerpt.Ends(g.Report, maxReason, "")
	}
	return cause + "\nAnd " + g.checkFailure()
}
