package events

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// GoalSet starts a goal. Its seq is the goal's first revision.
type GoalSet struct {
	Goal
}

// TypeGoalSet names [GoalSet].
const TypeGoalSet Type = "goal.set"

func (*GoalSet) Type() Type { return TypeGoalSet }

var _ = declare(func(e *GoalSet, _ Event) []Note {
	return e.notes("Goal")
})

// GoalUpdated replaces the goal's terms, keeps what it has spent, and resumes it if it was paused.
type GoalUpdated struct {
	Goal
}

// TypeGoalUpdated names [GoalUpdated].
const TypeGoalUpdated Type = "goal.updated"

func (*GoalUpdated) Type() Type { return TypeGoalUpdated }

var _ = declare(func(e *GoalUpdated, _ Event) []Note {
	return e.notes("Goal updated")
})

// Verdict is the judgement of a turn.
type Verdict string

// The verdicts.
const (
	VerdictMet     Verdict = "met"
	VerdictNotMet  Verdict = "not_met"
	VerdictBlocked Verdict = "blocked"
)

// GoalEval is a verdict on one revision of the goal.
type GoalEval struct {
	// Revision is that of the goal's terms which were judged.
	Revision uint64  `json:"revision"`
	Verdict  Verdict `json:"verdict"`
	// Reason gives the grounds for the verdict.
	Reason string `json:"reason"`
	// Model is the evaluator. It is empty when the check decided.
	Model string `json:"model,omitzero"`
	Usage Usage  `json:"usage,omitzero"`
}

// TypeGoalEval names [GoalEval].
const TypeGoalEval Type = "goal.eval"

func (*GoalEval) Type() Type { return TypeGoalEval }

var _ = declare(func(e *GoalEval, _ Event) []Note {
	note := Note{Kind: NoteFailure, Title: "Verdict: not met", Detail: e.Reason}
	switch e.Verdict {
	case VerdictMet:
		note.Kind, note.Title = NoteSuccess, "Verdict: met"
	case VerdictBlocked:
		note.Kind, note.Title = NoteWarning, "Verdict: blocked"
	}
	if e.Model == "" {
		note.Detail, note.Minor = "decided by the check", true
	}
	return []Note{note}
})

// GoalEvalFailed says that the evaluator gave no verdict.
type GoalEvalFailed struct {
	// Revision is that of the goal's terms which were to be judged.
	Revision uint64 `json:"revision"`
	// Error says why.
	Error string `json:"error"`
	// TooLarge says that the question did not fit, so that the next one is shorter.
	TooLarge bool  `json:"too_large,omitzero"`
	Usage    Usage `json:"usage,omitzero"`
}

// TypeGoalEvalFailed names [GoalEvalFailed].
const TypeGoalEvalFailed Type = "goal.eval_failed"

func (*GoalEvalFailed) Type() Type { return TypeGoalEvalFailed }

var _ = declare(func(e *GoalEvalFailed, _ Event) []Note {
	return []Note{{Kind: NoteWarning, Title: "No verdict", Detail: e.Error}}
})

// GoalStalled is a Stall in the course of a goal.
type GoalStalled struct {
	Stall
}

// TypeGoalStalled names [GoalStalled].
const TypeGoalStalled Type = "goal.stalled"

func (*GoalStalled) Type() Type { return TypeGoalStalled }

var _ = declare(func(e *GoalStalled, in Event) []Note {
	return e.notes(in.Time)
})

// PauseReason says why a goal is paused.
type PauseReason string

// The reasons for which a goal pauses.
const (
	PauseBudget           PauseReason = "budget"
	PauseNoProgress       PauseReason = "no_progress"
	PauseBlocked          PauseReason = "blocked"
	PauseTestsChanged     PauseReason = "tests_changed"
	PauseEvaluatorFailure PauseReason = "evaluator_failure"
	PauseProviderError    PauseReason = "provider_error"
	PauseAborted          PauseReason = "aborted"
	PauseCrashLoop        PauseReason = "crash_loop"
	PauseDamaged          PauseReason = "damaged"
	PauseDiskFull         PauseReason = "disk_full"
)

// GoalPaused stops a goal and keeps everything.
type GoalPaused struct {
	Reason PauseReason `json:"pause_reason"`
	// Detail gives the cause in words.
	Detail string `json:"detail"`
	// Gentle says that background jobs go on, and that sub-goals are paused and will resume with the goal.
	Gentle bool `json:"gentle,omitzero"`
}

// TypeGoalPaused names [GoalPaused].
const TypeGoalPaused Type = "goal.paused"

func (*GoalPaused) Type() Type { return TypeGoalPaused }

var _ = declare(func(e *GoalPaused, _ Event) []Note {
	return []Note{{Kind: NotePause, Title: "Paused", Detail: joinSet(": ", string(e.Reason), e.Detail)}}
})

// GoalResumed continues a paused goal, under these limits.
type GoalResumed struct {
	Limits
}

// TypeGoalResumed names [GoalResumed].
const TypeGoalResumed Type = "goal.resumed"

func (*GoalResumed) Type() Type { return TypeGoalResumed }

var _ = declare(func(e *GoalResumed, _ Event) []Note {
	return []Note{{Kind: NoteGoal, Title: "Resumed", Detail: DescribeLimits(e.Limits), Until: e.Deadline}}
})

// GoalAchieved ends a goal.
type GoalAchieved struct {
	// Reason gives the grounds for the verdict.
	Reason string `json:"reason"`
	// Checked is true if a check passed that the agent had not weakened, and false if the goal was only judged.
	Checked bool `json:"checked"`
	// Evidence says in words on what grounds it was achieved.
	Evidence string `json:"evidence,omitzero"`
	// TestsChanged lists the changed check files, if the check passes only with those changes.
	TestsChanged *[]string `json:"tests_changed,omitempty"`
	// JSON is the result that fits the goal's output schema.
	JSON  *jsontext.Value `json:"json,omitzero"`
	Spent Spent           `json:"spent"`
}

// TypeGoalAchieved names [GoalAchieved].
const TypeGoalAchieved Type = "goal.achieved"

func (*GoalAchieved) Type() Type { return TypeGoalAchieved }

var _ = declare(func(e *GoalAchieved, _ Event) []Note {
	return []Note{{Kind: NoteSuccess, Title: "Achieved", Detail: e.Grounds() + " · " + DescribeSpent(e.Spent)}}
})

// Grounds is Evidence, also for an event that has none.
func (e *GoalAchieved) Grounds() string { return cmp.Or(e.Evidence, DescribeEvidence(e.Checked)) }

// GoalCleared removes the goal.
type GoalCleared struct{}

// TypeGoalCleared names [GoalCleared].
const TypeGoalCleared Type = "goal.cleared"

func (*GoalCleared) Type() Type { return TypeGoalCleared }

var _ = declare(func(_ *GoalCleared, _ Event) []Note {
	return []Note{{Kind: NoteGoal, Title: "Goal cleared"}}
})
