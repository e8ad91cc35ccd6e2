package events

import "time"

// NoEvaluator as a goal's evaluator lets its check decide alone.
const NoEvaluator = "none"

// Limits bound a goal. A zero value is no limit, or for turns and steps the default.
type Limits struct {
	MaxTurns int `json:"max_turns,omitzero"`
	// MaxSteps counts model calls of every purpose.
	MaxSteps int `json:"max_steps,omitzero"`
	// MaxTokens counts all four parts of usage.
	MaxTokens  int       `json:"max_tokens,omitzero"`
	MaxCostUSD float64   `json:"max_cost_usd,omitzero"`
	Deadline   time.Time `json:"deadline,omitzero"`
}

// Goal is what the operator wants, how to tell, and what it may cost.
type Goal struct {
	Condition string `json:"condition"`
	// Check is a shell command that has to exit with status 0.
	Check string `json:"check,omitzero"`
	// Evaluator is a model, or NoEvaluator beside a check.
	Evaluator string `json:"evaluator,omitzero"`
	Limits
}

// Spent is what a goal has used of its limits.
type Spent struct {
	Turns   int     `json:"turns"`
	Steps   int     `json:"steps"`
	Tokens  int     `json:"tokens"`
	CostUSD float64 `json:"cost_usd"`
}

// GoalSet starts a goal. Its seq is the goal's first revision.
type GoalSet struct {
	Goal
}

// GoalUpdated replaces the goal's terms, keeps what it has spent, and resumes it if it was paused.
type GoalUpdated struct {
	Goal
}

// GoalChecked is one run of the goal's check.
type GoalChecked struct {
	Revision uint64 `json:"revision"`
	Passed   bool   `json:"passed"`
	// Output is the end of what the check printed.
	Output     string `json:"output"`
	Checkpoint string `json:"checkpoint,omitzero"`
}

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
	Revision uint64  `json:"revision"`
	Verdict  Verdict `json:"verdict"`
	Reason   string  `json:"reason"`
	// Model is the evaluator. It is empty when the check decided.
	Model string `json:"model,omitzero"`
	Usage Usage  `json:"usage,omitzero"`
}

// GoalEvalFailed says that the evaluator gave no verdict.
type GoalEvalFailed struct {
	Revision uint64 `json:"revision"`
	Error    string `json:"error"`
	Usage    Usage  `json:"usage,omitzero"`
}

// GoalStalled is a Stall in the course of a goal.
type GoalStalled struct {
	Stall
}

// PauseReason says why a goal is paused.
type PauseReason string

// The reasons for which a goal pauses.
const (
	PauseBudget           PauseReason = "budget"
	PauseNoProgress       PauseReason = "no_progress"
	PauseBlocked          PauseReason = "blocked"
	PauseEvaluatorFailure PauseReason = "evaluator_failure"
	PauseProviderError    PauseReason = "provider_error"
	PauseAborted          PauseReason = "aborted"
	PauseCrashLoop        PauseReason = "crash_loop"
)

// GoalPaused stops a goal and keeps everything.
type GoalPaused struct {
	Reason PauseReason `json:"pause_reason"`
	Detail string      `json:"detail"`
}

// GoalResumed continues a paused goal, under these limits.
type GoalResumed struct {
	Limits
}

// GoalAchieved ends a goal.
type GoalAchieved struct {
	Reason string `json:"reason"`
	// Checked is true if a check passed, and false if the goal was only judged.
	Checked bool  `json:"checked"`
	Spent   Spent `json:"spent"`
}

// GoalCleared removes the goal.
type GoalCleared struct{}
