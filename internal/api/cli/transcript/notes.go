package transcript

import (
	"fmt"
	"strings"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

// failedCheckLines is how much of a failed check's output is shown.
const failedCheckLines = 8

func (t *Transcript) goal(body events.Body) {
	switch b := body.(type) {
	case *events.GoalSet:
		t.terms("Goal", b.Goal)
	case *events.GoalUpdated:
		t.terms("Goal updated", b.Goal)
	case *events.GoalChecked:
		t.gap()
		if b.Passed {
			t.note(term.Green, "✓", "Check passed", "")
			break
		}
		t.note(term.Red, "✗", "Check failed", "its output goes back to the model")
		t.tail(indent, b.Output, failedCheckLines)
	case *events.GoalEval:
		t.verdict(b)
	case *events.GoalEvalFailed:
		t.note(term.Yellow, "!", "No verdict", b.Error)
	case *events.GoalPaused:
		t.note(term.Yellow, "‖", "Paused", strings.TrimSuffix(string(b.Reason)+": "+b.Detail, ": "))
	case *events.GoalResumed:
		t.note(term.Blue, "◆", "Resumed", Limits(b.Limits))
	case *events.GoalAchieved:
		t.gap()
		t.note(term.Green, "✓", "Achieved", Evidence(b.Checked)+" · "+Spent(b.Spent))
	case *events.GoalCleared:
		t.note(term.Blue, "◆", "Goal cleared", "")
	}
}

func (t *Transcript) terms(headline string, goal events.Goal) {
	t.note(term.Blue, "◆", headline, goal.Condition)
	if goal.Check != "" {
		t.note(term.Blue, "◇", "Check", goal.Check)
	}
}

// verdict prints an evaluator's verdict. The check's own has been shown with its output.
func (t *Transcript) verdict(eval *events.GoalEval) {
	switch {
	case eval.Model == "":
	case eval.Verdict == events.VerdictMet:
		t.note(term.Green, "✓", "Verdict: met", eval.Reason)
	case eval.Verdict == events.VerdictBlocked:
		t.note(term.Yellow, "!", "Verdict: blocked", eval.Reason)
	default:
		t.note(term.Red, "✗", "Verdict: not met", eval.Reason)
	}
}

func (t *Transcript) compaction(body events.Body) {
	switch b := body.(type) {
	case *events.HistoryCompacted:
		detail := fmt.Sprintf("%s → %s tokens", term.Number(b.TokensBefore), term.Number(b.TokensAfter))
		if b.Window > 0 {
			detail += " in a window of " + term.Number(b.Window)
		}
		if b.Mechanical {
			detail += ", with no new summary"
		}
		t.gap()
		t.note(term.Magenta, "⇣", "Compacted", detail)
	case *events.CompactionFailed:
		t.note(term.Yellow, "!", "Compaction failed", b.Error)
	case *events.ContextOverflowed:
		t.note(term.Magenta, "!", "Context overflowed", b.Error)
	}
}

func (t *Transcript) waiting(e events.Event) {
	switch b := e.Body.(type) {
	case *events.GoalStalled:
		t.stall(e, b.Stall)
	case *events.TurnStalled:
		t.stall(e, b.Stall)
	case *events.WaitStarted:
		t.note(term.Yellow, "…", "Waiting", awaited(b))
	case *events.SignalReceived:
		t.note(term.Blue, "›", "Signal", b.Name+" "+b.Text)
	case *events.ApprovalRequested:
		t.note(term.Yellow, "?", "Approval needed", fmt.Sprintf("%s (rule: %s)", b.Approval.Tool, b.Approval.Rule))
		t.quote(indent, term.Plain, []string{term.CleanJSON(b.Approval.Arguments)})
	case *events.ApprovalDecided:
		t.note(term.Blue, "›", "Call "+term.Line(string(b.Decision)), b.Note)
	case *events.ChildrenPlanned:
		for _, child := range b.Children {
			t.note(term.Blue, "◆", "Sub-goal", child.SessionID+"\n"+child.Goal.Condition)
		}
	case *events.ChildReported:
		if b.Achieved {
			t.note(term.Green, "✓", "Sub-goal achieved", b.Child)
		} else {
			t.note(term.Red, "✗", "Sub-goal not achieved", b.Child)
		}
	}
}

func (t *Transcript) stall(e events.Event, s events.Stall) {
	next := "trying again in " + term.Span(s.RetryAt.Sub(e.Time))
	if s.NextModel != "" {
		next = "going on with " + s.NextModel
	}
	t.note(term.Yellow, "↻", "Stalled", fmt.Sprintf("attempt %d failed, %s\n%s", s.Attempt, next, s.Error))
}

func awaited(w *events.WaitStarted) string {
	what := "for a prompt"
	switch {
	case w.Children:
		what = "for sub-goals"
	case w.Job != "":
		what = "for job " + w.Job
	case w.Signal != "":
		what = "for signal " + w.Signal
	}
	if !w.Until.IsZero() {
		what += ", at most until " + term.Time(w.Until)
	}
	return what
}

func (t *Transcript) lifecycle(body events.Body) {
	switch b := body.(type) {
	case *events.SessionRecovered:
		t.withdraw()
		t.note(term.Yellow, "↻", "Recovered", "after an unclean stop")
	case *events.SessionForked:
		t.note(term.Blue, "◆", "Forked", "from "+b.From)
	case *events.TurnEnd:
		// In a goal, the pause that follows gives the reason.
		switch {
		case b.Halt != "":
		case b.Outcome == events.OutcomeError:
			t.note(term.Red, "✗", "Turn failed", b.Error)
		case b.Outcome == events.OutcomeAborted:
			t.note(term.Yellow, "‖", "Turn aborted", "")
		}
	}
}

// Evidence says on what a goal was achieved.
func Evidence(checked bool) string {
	if checked {
		return "the check passed"
	}
	return "judged by a model, with no check"
}

// Spent lists what a goal has used.
func Spent(s events.Spent) string {
	parts := []string{term.Count(s.Turns, "turn"), term.Count(s.Steps, "step"), term.Count(s.Tokens, "token")}
	if s.CostUSD > 0 {
		parts = append(parts, term.Dollars(s.CostUSD))
	}
	return strings.Join(parts, " · ")
}

// Limits lists the limits that are set.
func Limits(l events.Limits) string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(l.MaxTurns > 0, term.Count(l.MaxTurns, "turn"))
	add(l.MaxSteps > 0, term.Count(l.MaxSteps, "step"))
	add(l.MaxTokens > 0, term.Count(l.MaxTokens, "token"))
	add(l.MaxCostUSD > 0, term.Dollars(l.MaxCostUSD))
	add(!l.Deadline.IsZero(), "until "+term.Time(l.Deadline))
	return strings.Join(parts, " · ")
}
