package session

import (
	"cmp"
	"errors"
	"fmt"

	"harness-node/events"
	"harness-node/goal"
	"harness-node/providers"
)

// maxVerdictTokens leaves a reasoning model room to think before its one line.
const maxVerdictTokens = 4096

// outdated reports whether a judgement of this revision is no longer wanted.
// A prompt outdates it too: the operator comes first.
func (s *State) outdated(revision uint64) bool {
	return s.Stop != nil || !s.Goal.Active() || s.Goal.Revision != revision || len(s.Inbox) > 0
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
	if s.Goal.EvalFailures > 0 { // the last answer may have run out while it reasoned
		req.MaxOutput = budget.MaxOutput
	}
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
	fault := o.fault()
	if fault != nil && s.retries(fault, fault.Class == providers.Permanent && o.Request.Model != s.evaluator(w, s.Goal.Terms)) {
		return []events.Body{s.stalledEvent(s.stall(w, o.ModelCall, fault))}
	}
	verdict, reason, err := goal.ParseVerdict(events.TextOf(o.Reply.Parts), o.Request.Messages[0].Text())
	if o.Reply.Stop == events.StopCutOff {
		err = fmt.Errorf("the evaluator's answer was cut off, with a limit of %d output tokens; raise the model's max_output_tokens "+
			"or its server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or choose an evaluator that reasons less", o.Request.MaxOutput)
	} else if o.Reply.Stop != events.StopDone {
		err = errors.New("the evaluator refused to answer")
	}
	if err = cmp.Or(o.Err, err); err != nil {
		tooLarge := fault != nil && (fault.Class == providers.Overflow || fault.Class == providers.TooLarge)
		return []events.Body{&events.GoalEvalFailed{Revision: o.Revision, Error: ErrorText(err), TooLarge: tooLarge, Usage: o.Reply.Usage}}
	}
	verdict, reason = s.Goal.Allow(verdict, reason)
	return []events.Body{&events.GoalEval{Revision: o.Revision, Verdict: verdict, Reason: reason, Model: o.Request.Model, Usage: o.Reply.Usage}}
}
