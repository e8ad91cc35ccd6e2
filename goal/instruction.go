package goal

import (
	"strings"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const rules = "Nobody is watching, so decide for yourself. When you believe that the goal is met, " +
	"or that it cannot be, end your turn with a short report; it is verified then."

// maxFirstOutput bounds the check's output in the first instruction, which every later request repeats.
const maxFirstOutput = 3000

// Instruction is what to tell the worker next. Quoted output is cut to limit characters.
func (g *State) Instruction(limit int) string {
	switch g.Phase {
	case Starting:
		return excerpt.Marker + " The operator has set a goal. " + rules + "\n\n" + g.terms() + g.firstRun(min(limit, maxFirstOutput))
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
	t := g.Terms
	text := "Goal: " + t.Condition
	if files := events.Items(t.Files); len(files) > 0 {
		paths := make([]string, len(files))
		for i, file := range files {
			paths[i] = file.Path
		}
		text += "\n\nThe operator attached: " + events.ListPaths(paths)
	}
	if t.Check != "" {
		text += "\n\nThis check has to pass: " + t.Check
	}
	if len(events.Items(t.HiddenFiles)) > 0 {
		text += "\nIt also runs with tests that you cannot see."
	}
	if g.protects() {
		text += "\n\nDo not change, add or delete files that match: " + strings.Join(*t.Protect, ", ")
	}
	if t.OutputSchema != nil {
		text += "\n\nEnd your report with the result, as JSON that fits this schema: " + schemaText(t)
	}
	return text
}

func (g *State) firstRun(limit int) string {
	switch {
	case g.FailedBefore == nil:
		return ""
	case *g.FailedBefore:
		return "\n\nIt fails now." + showOutput(*g.Start.Check, limit)
	}
	return "\n\nThe check passes already, so it does not show by itself that the goal is met."
}

// OutputHandle names the whole of the check's output that the next instruction shows, if that is stored.
func (g *State) OutputHandle() string {
	switch {
	case g.testsChanged():
		return g.Check.Original.Handle
	case g.Check != nil:
		return g.Check.Handle
	case g.Phase == Starting && g.FailedBefore != nil:
		return g.Start.Check.Handle
	}
	return ""
}

// showOutput is a check's output for the worker, with the way to the rest of it.
func showOutput(run events.CheckRun, limit int) string {
	title := " Its output"
	if run.Handle != "" {
		title += " (all of it: recall handle " + run.Handle + ")"
	}
	return title + ":\n" + quoteOutput(run.Output, limit)
}

// finding is why the last turn fell short. What comes from a command, a file or a model is quoted.
func (g *State) finding(limit int) (text string) {
	files := "\n" + excerpt.QuoteEnds(events.ListPaths(g.checkFiles()), limit/8)
	switch check := g.Check; {
	case g.protects() && len(g.checkFiles()) > 0:
		return "\n\nThese files are protected. Put them back as they were:" + files + "\nYour changes to them:\n" + quoteDiffs(g.Files.CheckDiffs, limit*3/4)
	case check != nil && !check.Passed:
		return "\n\nThe check failed." + showOutput(events.CheckRun{Output: check.Output, Handle: check.Handle}, limit)
	case g.checkFailed():
		return "\n\nThe check passes on what you can see, but fails with the hidden tests. Look for what the goal asks that your work does not do in general."
	case g.testsChanged():
		text = "\n\nThe check passes only because you changed these files, which decide what it tests:" + files +
			"\nMake it pass with them as they were. If the goal cannot be met without those changes, say why in your report.\nWith them as they were, it fails." +
			showOutput(*check.Original, limit/2)
		if limit /= 3; g.Terms.Evaluator == events.NoEvaluator {
			return text + "\nYour changes to them:\n" + quoteDiffs(g.Files.CheckDiffs, limit)
		}
	}
	if g.Verdict != "" && g.Verdict != events.VerdictMet {
		text += "\n\nThe reason for the verdict:\n" + excerpt.Quote(excerpt.Head(g.Reason, limit))
	}
	return text
}
