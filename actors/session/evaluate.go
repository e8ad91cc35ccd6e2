package session

import (
	"cmp"
	"errors"
	"strings"

	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/excerpt"
	"harness-node/providers"
)

const (
	// maxCheckOutput is how much of the end of a check's output is kept.
	maxCheckOutput = 8000
	// maxVerdictTokens leaves a reasoning model room to think before its one line.
	maxVerdictTokens = 4096
)

// outdated reports whether a judgement of this revision is no longer wanted.
// A prompt outdates it too: the operator comes first.
func (s *State) outdated(revision uint64) bool {
	return s.Stop != nil || !s.Goal.Active() || s.Goal.Revision != revision || len(s.Inbox) > 0
}

// RunCheck runs the goal's check. Its outcome is Checked, or Blocked if it could not be run.
type RunCheck struct {
	Revision uint64
	Command  string
}

func (RunCheck) action()          {}
func (RunCheck) needsFiles() bool { return true }

// Cancelled reports whether the goal has moved on.
func (t RunCheck) Cancelled(s *State, _ World) bool { return s.outdated(t.Revision) }

// Checked is the outcome of RunCheck, with all that the check printed.
type Checked events.GoalChecked

func (o Checked) settle(*State, World) []events.Body {
	o.Output = excerpt.Tail(cmp.Or(strings.TrimSpace(o.Output), "(no output)"), maxCheckOutput)
	return []events.Body{new(events.GoalChecked(o))}
}

// Evaluate asks the evaluator for a verdict. Its outcome is Evaluated.
type Evaluate struct {
	Revision uint64
	Request  *providers.Request
}

func (Evaluate) action()          {}
func (Evaluate) needsFiles() bool { return false }

// Cancelled reports whether the goal has moved on.
func (t Evaluate) Cancelled(s *State, _ World) bool { return s.outdated(t.Revision) }

func (s *State) evaluation(w World) Evaluate {
	req := s.request(w, cmp.Or(s.Retry.Evaluator, s.evaluator(w, s.Goal.Terms)))
	budget := s.budget(w, req.Model)
	limit := s.History.Density.Chars(min(goal.MaxEvidenceTokens, budget.Ceiling/2))
	req.Purpose, req.Effort, req.MaxOutput = events.PurposeEvaluation, "", min(budget.MaxOutput, maxVerdictTokens)
	req.System = events.NewText(goal.EvaluatorSystem)
	req.Messages = []events.Message{events.UserMessage(s.Goal.Evidence(s.History.Messages, s.operatorMessages(), limit))}
	return Evaluate{s.Goal.Revision, &req}
}

// operatorMessages are those that were sent during the goal.
func (s *State) operatorMessages() []string {
	texts := make([]string, len(s.Pins))
	for i, pin := range s.Pins {
		texts[i] = pin.Text.String()
	}
	return texts
}

// Evaluated is the outcome of Evaluate.
type Evaluated struct {
	ModelCall
	Revision uint64
}

func (o Evaluated) settle(s *State, w World) []events.Body {
	if fault := o.fault(); fault != nil && s.retries(fault, fault.Class == providers.Permanent && o.Request.Model != s.evaluator(w, s.Goal.Terms)) {
		return []events.Body{s.stalledEvent(s.stall(w, o.ModelCall, fault))}
	}
	verdict, reason, err := goal.ParseVerdict(events.TextOf(o.Reply.Parts))
	if o.Reply.Stop != events.StopDone {
		err = errors.New("the evaluator's answer was cut off or refused")
	}
	if err = cmp.Or(o.Err, err); err != nil {
		return []events.Body{&events.GoalEvalFailed{Revision: o.Revision, Error: ErrorText(err), Usage: o.Reply.Usage}}
	}
	return []events.Body{&events.GoalEval{Revision: o.Revision, Verdict: verdict, Reason: reason, Model: o.Request.Model, Usage: o.Reply.Usage}}
}
