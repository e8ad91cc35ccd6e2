package goal

import (
	"fmt"
	"strings"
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
	Evaluate
)

// Next says what an active goal needs while no turn is open and no stop is under way.
func (g *State) Next(now time.Time) (Task, events.Body) {
	switch {
	case g.Phase == Met:
		return Record, &events.GoalAchieved{Reason: g.Reason, Checked: g.Terms.Check != "", Spent: g.Spent}
	case g.Phase == CheckFailed:
		return Record, g.checkVerdict(events.VerdictNotMet, "the check failed: "+lastLine(g.Check.Output))
	case g.Phase == Checking && g.Terms.Check != "":
		return Check, nil
	case g.Phase == Evaluating && g.Terms.Evaluator == events.NoEvaluator:
		return Record, g.checkVerdict(events.VerdictMet, "the check passed")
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

// obstacle is the reason to make no further model call, if there is one.
func (g *State) obstacle(now time.Time) *events.StopDecided {
	switch limit := g.Blocking(now); {
	case g.judging() && g.EvalFailures >= maxEvalFailures:
		return &events.StopDecided{Reason: events.PauseEvaluatorFailure, Detail: g.EvalError}
	case limit != "":
		return &events.StopDecided{Reason: events.PauseBudget, Detail: limit}
	case !g.judging() && g.IdleTurns >= maxIdleTurns:
		return &events.StopDecided{Reason: events.PauseNoProgress, Detail: fmt.Sprintf("%d turns in a row brought no new result", g.IdleTurns)}
	}
	return nil
}

func (g *State) checkVerdict(verdict events.Verdict, reason string) *events.GoalEval {
	return &events.GoalEval{Revision: g.Revision, Verdict: verdict, Reason: reason}
}

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return excerpt.Tail(output[strings.LastIndexByte(output, '\n')+1:], 200)
}
