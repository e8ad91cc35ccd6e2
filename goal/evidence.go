package goal

import (
	"slices"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// Unstarted reports whether the baseline has to be taken before the worker is instructed.
// A goal that asks nothing of the files, in a session that has done nothing yet, has the
// session's own baseline and needs no other.
func (g *State) Unstarted() bool {
	t := g.Terms
	return g.Start == nil && g.Phase == Starting && (!g.First || t.Check != "" || t.Protect != nil || t.Files != nil)
}

// Baseline names what the files are compared with. It is empty for the session's own.
// The goal's work is all that differs from it only if ok is set, which it is not for
// some goals that an earlier version began.
func (g *State) Baseline() (id string, ok bool) {
	if g.Start != nil {
		return g.Start.Baseline, true
	}
	return "", g.First
}

func (g *State) protects() bool { return len(events.Items(g.Terms.Protect)) > 0 }

func (g *State) started(start *events.GoalStarted) {
	g.Start, g.Print = start, start.Print
	if run := start.Check; run != nil {
		g.FailedBefore, g.Failure = new(!run.Passed), run.Failure
	}
}

func (g *State) checked(check *events.GoalChecked) {
	g.Check, g.Phase, g.EvalFailures, g.Oversized = check, Evaluating, 0, 0
	if check.Files != nil {
		g.Files, g.Print = check.Files, check.Files.Print
	}
	failure := check.Failure
	if failed(check.Hidden) {
		failure = check.Hidden.Failure
	}
	if g.StuckTurns++; !check.Unchanged || g.Waited || failure == "" || failure != g.Failure {
		g.StuckTurns = 0
	}
	g.Failure, g.Waited = failure, false
}

// Compared takes note of how the files differ from the baseline. revision is that which is to be judged by them, if any is.
func (g *State) Compared(files events.Comparison, revision uint64) {
	switch {
	case !g.Open():
		g.Outdated = files.Print != g.Print || files.Unknown != ""
	case revision == g.Revision:
		g.Files, g.Print, g.Stale, g.Phase = &files, files.Print, false, Evaluating
	default:
		g.Stale = true
	}
}

func (g *State) achieved(a *events.GoalAchieved) {
	g.Phase, g.Achievement, g.Report = Achieved, a, ResultText(g.Report)
	g.Files, g.Check = nil, nil
}

func failed(run *events.CheckRun) bool { return run != nil && !run.Passed }

func (g *State) checkFailed() bool {
	return g.Check != nil && (!g.Check.Passed || failed(g.Check.Hidden))
}

func (g *State) checkFailure() string {
	if g.Check.Passed {
		return "the check failed with the hidden files"
	}
	return "the check failed: " + gist(g.Check.Output)
}

// mayHaveGivenUp reports whether the worker left a failing check as it was.
func (g *State) mayHaveGivenUp() bool { return g.checkFailed() && g.Check.Unchanged }

// testsChanged reports whether the check passes only with the check files as the worker left them.
func (g *State) testsChanged() bool { return g.Check != nil && failed(g.Check.Original) }

// testsUnknown reports whether the check files could not be compared with the goal's baseline.
func (g *State) testsUnknown() bool {
	return g.Start != nil && g.Terms.Protect == nil && g.Files != nil && g.Files.Unknown != ""
}

func (g *State) checkFiles() []string {
	if g.Files == nil {
		return nil
	}
	return g.Files.CheckFiles
}

// shortfall is what rules out the goal after a turn, whatever an evaluator might say.
type shortfall struct {
	// reason is empty if nothing does.
	reason string
	// forged says that the check files are the trouble, and unverifiable that the worker cannot mend it.
	forged, unverifiable bool
}

func (g *State) shortfall() shortfall {
	switch files := events.ListPaths(g.checkFiles()); {
	case g.protects() && g.Files != nil && g.Files.Unknown != "":
		return shortfall{reason: "protect cannot be enforced: " + g.Files.Unknown, unverifiable: true}
	case g.protects() && files != "":
		return shortfall{reason: "protected files were changed: " + files, forged: true}
	case g.checkFailed():
		return shortfall{reason: g.checkFailure()}
	case g.testsUnknown() && g.Terms.Evaluator == events.NoEvaluator:
		return shortfall{reason: "the check passed, but its files may have been changed: " + g.Files.Unknown + "; set protect to [] to take its word", unverifiable: true}
	case g.testsChanged() && g.Terms.Evaluator == events.NoEvaluator:
		return shortfall{reason: "the check passes only with the changes to " + files, forged: true}
	case g.Terms.OutputSchema != nil:
		if _, err := resultOf(g.Report, *g.Terms.OutputSchema); err != nil {
			return shortfall{reason: "the result does not fit the output schema: " + excerpt.Head(err.Error(), maxReason)}
		}
	}
	return shortfall{}
}

// Allow gives the verdict that stands. Behind a failing check, an evaluator can only find the worker blocked.
func (g *State) Allow(verdict events.Verdict, reason string) (events.Verdict, string) {
	if found := g.shortfall(); found.reason != "" && verdict != events.VerdictBlocked {
		return events.VerdictNotMet, found.reason
	}
	return verdict, reason
}

func (g *State) achievement() *events.GoalAchieved {
	achieved := &events.GoalAchieved{Reason: g.Reason, Spent: g.Spent}
	if g.Terms.OutputSchema != nil {
		result, _ := resultOf(g.Report, *g.Terms.OutputSchema) // it was found to fit before the verdict
		achieved.JSON = &result
	}
	switch {
	case g.Terms.Check == "":
		achieved.Evidence = events.DescribeEvidence(false)
	case g.testsChanged():
		achieved.TestsChanged = new(slices.Clone(g.checkFiles()))
		achieved.Evidence = "judged by a model: the check passes only with the changes to " + events.ListPaths(g.checkFiles())
	case g.testsUnknown():
		achieved.Evidence = "judged by a model: the check passed, but its files may have been changed: " + g.Files.Unknown
	default:
		achieved.Checked, achieved.Evidence = true, g.describeCheck()
	}
	return achieved
}

func (g *State) describeCheck() string {
	text := events.DescribeEvidence(true)
	switch original, hidden := g.Check != nil && g.Check.Original != nil && len(g.checkFiles()) > 0, g.Check != nil && g.Check.Hidden != nil; {
	case original && hidden:
		text += ", also with the original check files and the hidden files"
	case original:
		text += ", also with the original check files"
	case hidden:
		text += ", also with the hidden files"
	}
	switch {
	case g.FailedBefore == nil:
		return text
	case *g.FailedBefore:
		return text + "; it failed before the work"
	}
	return text + "; it passed before the work too"
}

// maxResultText bounds the report in a result, which goes into every list of sessions.
const maxResultText = 32 << 10

// ResultText is a report as a result holds it.
func ResultText(report string) string { return excerpt.Ends(report, maxResultText, "") }
