package actors

import (
	"cmp"
	"context"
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

// runCheck runs the goal's check.
type runCheck struct {
	revision uint64
	command  string
}

func (runCheck) action()                         {}
func (runCheck) usesFiles()                      {}
func (t runCheck) yields(s *State, _ World) bool { return s.outdated(t.revision) }

func (t runCheck) perform(ctx context.Context, env taskEnv) outcome {
	output, passed, err := env.workspace.Check(ctx, t.command)
	if err != nil {
		return blocked{"the check could not be run: " + errorText(err)}
	}
	checkpoint, note, err := env.workspace.Checkpoint(ctx)
	if err != nil {
		return crashed{err}
	}
	output = cmp.Or(strings.TrimSpace(note+"\n"+output), "(no output)")
	return facts{&events.GoalChecked{Revision: t.revision, Passed: passed, Output: excerpt.Tail(output, maxCheckOutput), Checkpoint: checkpoint}}
}

// evaluate asks the evaluator for a verdict.
type evaluate struct {
	revision uint64
	request  *providers.Request
}

func (evaluate) action()                         {}
func (t evaluate) yields(s *State, _ World) bool { return s.outdated(t.revision) }

func (s *State) evaluation(w World) evaluate {
	req := s.request(cmp.Or(s.Weather.Evaluator, s.judge(w, s.Goal.Terms)))
	budget := s.budget(w, req.Model)
	limit := s.History.Density.Chars(min(goal.MaxEvidenceTokens, budget.Ceiling/2))
	req.Purpose, req.Effort, req.MaxOutput = events.PurposeEvaluation, "", min(budget.MaxOutput, maxVerdictTokens)
	req.System = events.NewText(goal.EvaluatorSystem)
	req.Messages = []events.Message{events.UserMessage(s.Goal.Evidence(s.History.Messages, s.instructions(), limit))}
	return evaluate{s.Goal.Revision, &req}
}

// instructions are the operator's messages during the goal.
func (s *State) instructions() []string {
	texts := make([]string, len(s.Pins))
	for i, pin := range s.Pins {
		texts[i] = pin.Text.String()
	}
	return texts
}

func (t evaluate) perform(ctx context.Context, env taskEnv) outcome {
	reply, err := env.Models.Stream(ctx, t.request, func(providers.Delta) {})
	return evaluated{answer{t.request, reply, err}, t.revision}
}

type evaluated struct {
	answer
	revision uint64
}

func (o evaluated) settle(s *State, w World) []events.Body {
	if fault := o.fault(); fault != nil && s.retries(fault, fault.Class == providers.Permanent && o.request.Model != s.judge(w, s.Goal.Terms)) {
		return []events.Body{s.stalledEvent(s.stall(w, o.answer, fault))}
	}
	verdict, reason, err := goal.ParseVerdict(events.TextOf(o.reply.Parts))
	if o.reply.Stop != events.StopDone {
		err = errors.New("the evaluator's answer was cut off or refused")
	}
	if err = cmp.Or(o.err, err); err != nil {
		return []events.Body{&events.GoalEvalFailed{Revision: o.revision, Error: errorText(err), Usage: o.reply.Usage}}
	}
	return []events.Body{&events.GoalEval{Revision: o.revision, Verdict: verdict, Reason: reason, Model: o.request.Model, Usage: o.reply.Usage}}
}
