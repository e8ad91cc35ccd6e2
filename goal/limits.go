package goal

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"harness-node/events"
	"harness-node/internal/util/fields"
)

// Default limits. A plain prompt has the same limit on steps.
const (
	DefaultMaxTurns = 100
	DefaultMaxSteps = 2000
)

// MaxTermsBytes bounds a condition and a check together, which are restated after every fold.
const MaxTermsBytes = 64 << 10

// Defaults fill in what a new goal leaves out.
var Defaults = events.Goal{Limits: events.Limits{MaxTurns: DefaultMaxTurns, MaxSteps: DefaultMaxSteps}}

// Fields lists the terms of a goal, as events.Goal declares them.
func Fields() []fields.Field { return fields.Of(reflect.TypeFor[events.Goal]()) }

// Merge lays the fields that update gives over terms. An update never drops a check or a limit.
func Merge(terms, update events.Goal) events.Goal { return fields.Overlay(terms, update) }

// Above keeps those of the limits that are higher than the present ones. No limit is higher than none.
func Above(limits, present events.Limits) events.Limits {
	if present.Deadline.IsZero() || !limits.Deadline.After(present.Deadline) {
		limits.Deadline = time.Time{}
	}
	limits.MaxTurns, limits.MaxSteps = above(limits.MaxTurns, present.MaxTurns), above(limits.MaxSteps, present.MaxSteps)
	limits.MaxTokens, limits.MaxCostUSD = above(limits.MaxTokens, present.MaxTokens), above(limits.MaxCostUSD, present.MaxCostUSD)
	return limits
}

// above keeps a negative limit too, for Validate to refuse.
func above[N int | float64](limit, present N) N {
	if limit < 0 || present > 0 && limit > present {
		return limit
	}
	return 0
}

// Empty reports whether terms gives no field at all.
func Empty(terms events.Goal) bool { return len(fields.Given(terms)) == 0 }

// OnlyLimits reports whether terms gives nothing other than limits.
func OnlyLimits(terms events.Goal) bool {
	terms.Limits = events.Limits{}
	return Empty(terms)
}

// Validate returns an error that names the first invalid field of terms.
func Validate(terms events.Goal, now time.Time) error {
	switch {
	case strings.TrimSpace(terms.Condition) == "":
		return errors.New("condition: must not be empty")
	case terms.Check != "" && strings.TrimSpace(terms.Check) == "":
		return errors.New("check: must not be blank, since a blank command always passes")
	case strings.ContainsRune(terms.Check, 0):
		return errors.New("check: must not hold a NUL byte")
	case len(terms.Condition)+len(terms.Check) > MaxTermsBytes:
		return fmt.Errorf("condition: with the check, it must be at most %d bytes; put the rest in a file", MaxTermsBytes)
	case terms.Evaluator == events.NoEvaluator && terms.Check == "":
		return fmt.Errorf("evaluator: %q needs a check", events.NoEvaluator)
	case terms.MaxTurns < 0:
		return errors.New("max_turns: must not be negative")
	case terms.MaxSteps < 0:
		return errors.New("max_steps: must not be negative")
	case terms.MaxTokens < 0:
		return errors.New("max_tokens: must not be negative")
	case terms.MaxCostUSD < 0:
		return errors.New("max_cost_usd: must not be negative")
	case overdue(terms.Deadline, now):
		return fmt.Errorf("deadline: %s is in the past", terms.Deadline.Format(time.RFC3339))
	}
	return validateEvidence(terms)
}

func overdue(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// Exhausted names the limit that forbids another model call, or returns "".
func (g *State) Exhausted(now time.Time) string {
	switch limits, spent := g.Terms.Limits, g.Spent; {
	case overdue(limits.Deadline, now):
		return "deadline: " + limits.Deadline.Format(time.RFC3339) + " has passed"
	case spent.Steps >= limits.MaxSteps:
		return fmt.Sprintf("max_steps: %d of %d used", spent.Steps, limits.MaxSteps)
	}
	return g.OverCap()
}

// Capped reports whether there is a goal with a cap on tokens or dollars.
func (g *State) Capped() bool { return g != nil && (g.Terms.MaxTokens > 0 || g.Terms.MaxCostUSD > 0) }

// OverCap names the one of those two caps that is spent, or returns "".
func (g *State) OverCap() string {
	switch limits, spent := g.Terms.Limits, g.Spent; {
	case limits.MaxTokens > 0 && spent.Tokens >= limits.MaxTokens:
		return fmt.Sprintf("max_tokens: %d of %d used", spent.Tokens, limits.MaxTokens)
	case limits.MaxCostUSD > 0 && spent.CostUSD >= limits.MaxCostUSD:
		return fmt.Sprintf("max_cost_usd: $%.4f of $%g used", spent.CostUSD, limits.MaxCostUSD)
	}
	return ""
}

// Blocking names the limit that keeps the goal from going on between turns, or
// returns "". It adds max_turns to the limits of Exhausted. That limit only stops
// a new turn from starting, so the last turn is still checked and judged.
func (g *State) Blocking(now time.Time) string {
	if g.Instructing() && g.Spent.Turns >= g.Terms.MaxTurns {
		return fmt.Sprintf("max_turns: %d of %d used", g.Spent.Turns, g.Terms.MaxTurns)
	}
	return g.Exhausted(now)
}

// Share returns the limits for each of n sub-goals. What is left of the steps,
// tokens and cost is split into n+1 equal parts, so that the parent keeps one
// with which to use the results. It reports false if a part would be 0, because
// a sub-goal would take that for no limit.
func (g *State) Share(n int) (events.Limits, bool) {
	share, ok := g.Terms.Limits, true
	share.MaxSteps = (share.MaxSteps - g.Spent.Steps) / (n + 1)
	if share.MaxTokens > 0 {
		share.MaxTokens = (share.MaxTokens - g.Spent.Tokens) / (n + 1)
		ok = share.MaxTokens > 0
	}
	if share.MaxCostUSD > 0 {
		share.MaxCostUSD = (share.MaxCostUSD - g.Spent.CostUSD) / float64(n+1)
		ok = ok && share.MaxCostUSD > 0
	}
	return share, ok && share.MaxSteps > 0
}
