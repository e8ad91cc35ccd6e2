package goal

import (
	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const rules = "Nobody is watching, so decide for yourself. When you believe that the goal is met, " +
	"or that it cannot be, end your turn with a short report; it is verified then."

// Instruction is what to tell the worker next. Quoted output is cut to limit characters.
func (g *State) Instruction(limit int) string {
	switch g.Phase {
	case Starting:
		return excerpt.Marker + " The operator has set a goal. " + rules + "\n\n" + g.terms()
	case Changed:
		return excerpt.Marker + " The operator has changed the goal. This replaces the earlier one." + g.jobsNote() + "\n\n" + g.terms()
	case Resuming:
		return excerpt.Marker + " The operator has resumed the goal. Go on from where you were." + g.jobsNote() + "\n\n" + g.terms() + g.finding(limit)
	}
	return excerpt.Marker + " The goal is not met yet. Keep working on it." + g.jobsNote() + g.finding(limit)
}

func (g *State) jobsNote() string {
	if g.JobsStopped {
		return " The pause stopped any background jobs that you had."
	}
	return ""
}

// Restatement is the goal, its check and the latest verdict, for after a fold.
func (g *State) Restatement() string {
	if !g.Open() || g.Phase == Starting {
		return ""
	}
	standing := " The operator's goal still stands. "
	if g.Pause != nil {
		standing = " The operator's goal is paused. Work on it only when you are told to. "
	}
	text := excerpt.Marker + standing + rules + "\n\n" + g.terms()
	if g.Verdict != "" {
		text += "\n\nThe latest verdict was " + verdictWords[g.Verdict] + ":\n" + excerpt.Quote(g.Reason)
	}
	return text
}

func (g *State) terms() string {
	text := "Goal: " + g.Terms.Condition
	if g.Terms.Check != "" {
		text += "\n\nThis check has to pass: " + g.Terms.Check
	}
	return text
}

// finding is why the last turn fell short. It comes from a command or a model, so it is quoted.
func (g *State) finding(limit int) string {
	switch {
	case g.Check != nil && !g.Check.Passed:
		return "\n\nThe check failed. The end of its output:\n" + excerpt.Tail(excerpt.Quote(g.Check.Output), limit)
	case g.Verdict != "" && g.Verdict != events.VerdictMet:
		return "\n\nThe evaluator's reason:\n" + excerpt.Quote(excerpt.Head(g.Reason, limit))
	}
	return ""
}
