package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers"
)

const (
	// maxCalls is the most calls that one reply may make. Further ones are dropped.
	maxCalls = 256
	// maxEmpties is how often an empty reply is asked for again before it is taken as it is.
	maxEmpties = 2
	// leastWindow is the smallest window that is inferred from an error that names none.
	leastWindow = 4096
	noReply     = "(no reply)"
)

// callWorker asks the session's model for its next step.
type callWorker struct {
	stoppable
	request *providers.Request
}

func (s *State) request(model string) providers.Request {
	return providers.Request{Model: model, SessionID: s.ID, Effort: s.Setup.Effort}
}

func (s *State) work(w World) callWorker {
	req := s.request(s.worker())
	req.Purpose, req.System, req.Tools = events.PurposeWork, s.Setup.System, s.Setup.Tools
	req.Messages = slices.Clip(s.History.Messages)
	req.MaxOutput = s.budget(w, req.Model).Output(s.History.Tokens(s.prefix()))
	return callWorker{request: &req}
}

func (t callWorker) perform(ctx context.Context, env taskEnv) outcome {
	live := newLiveText(env)
	reply, err := env.Models.Stream(ctx, t.request, live.add)
	live.end(err == nil && !silent(reply.Parts))
	return workerReplied{answer{t.request, reply, err}}
}

// answer is the end of one model call.
type answer struct {
	request *providers.Request
	reply   providers.Reply
	err     error
}

func (a answer) bill() events.UsageAdded {
	return events.UsageAdded{Purpose: a.request.Purpose, Calls: 1, Usage: a.reply.Usage}
}

// fault is the call's error with its class, or nil.
func (a answer) fault() *providers.Error {
	if a.err == nil {
		return nil
	}
	fault := providers.Error{Class: providers.Transient}
	if classified := (*providers.Error)(nil); errors.As(a.err, &classified) {
		fault = *classified
	}
	fault.Message = errorText(a.err)
	return &fault
}

type workerReplied struct{ answer }

func (o workerReplied) settle(s *State, w World) []events.Body {
	budget, usage := s.budget(w, o.request.Model), o.reply.Usage
	parts, stop := tidy(o.reply, s.Seq+1)
	fault := o.fault()
	if fault == nil && stop != events.StopRefused && silent(parts) {
		// A reply that stops far short of its limit, behind a large prompt, ran into the window.
		starved := stop == events.StopCutOff && usage.Output < o.request.MaxOutput/2 && usage.Prompt() > max(leastWindow, budget.Window)/2
		switch {
		case usage.Measured() && (starved || usage.Prompt() > budget.Ceiling):
			fault = &providers.Error{Class: providers.Overflow, Message: "the window left no room for a reply", PromptTokens: usage.Prompt()}
		case s.Weather.Empties < maxEmpties:
			stall := s.stall(w, o.answer, &providers.Error{Class: providers.Transient, Message: "the reply was empty"})
			stall.Empty = true
			return []events.Body{s.stalledEvent(stall)}
		}
	}
	if fault != nil {
		return o.failed(s, w, fault, budget)
	}
	if silent(parts) {
		parts = []events.Part{events.TextPart(noReply)}
	}
	added := s.message(w, events.RoleAssistant, "", parts)
	added.Message.Model, added.Message.Stop, added.Usage = o.request.Model, stop, usage
	added.Context = events.Context{Tokens: usage.Total(), Window: budget.Window}
	if !usage.Measured() {
		added.Context.Tokens = s.History.Tokens(s.prefix())
	}
	return []events.Body{added}
}

func (o workerReplied) failed(s *State, w World, fault *providers.Error, budget compaction.Budget) []events.Body {
	switch {
	case fault.Class == providers.Overflow:
		return []events.Body{o.overflow(s, fault, budget)}
	case fault.Class == providers.TooLarge:
		return []events.Body{&events.ContextOverflowed{Model: o.request.Model, Error: fault.Message, MaxBytes: s.History.Bytes(s.prefix()) * 3 / 4}}
	case fault.Class == providers.StaleReasoning && s.History.HasOpaque():
		return []events.Body{&events.ReasoningDropped{Error: fault.Message}}
	case s.retries(fault, s.Weather.Worker != "" && s.Weather.Worker != s.Setup.Model):
		return []events.Body{s.stalledEvent(s.stall(w, o.answer, fault))}
	}
	end := events.TurnEnd{Outcome: events.OutcomeError, Error: fault.Message}
	if s.Turn.ForGoal {
		end.Halt = events.PauseProviderError
	}
	return append(billed(o), &end)
}

// overflow works out a window and a size from which a smaller request follows.
func (o workerReplied) overflow(s *State, fault *providers.Error, budget compaction.Budget) *events.ContextOverflowed {
	tokens := cmp.Or(fault.PromptTokens, s.History.Tokens(s.prefix()))
	window := fault.Window
	if window == 0 {
		// What the provider has accepted is known to fit.
		window = max(leastWindow, tokens*3/4)
		if !s.History.Refused {
			window = max(window, s.History.Reading)
		}
		window = min(window, cmp.Or(budget.Window, window))
	}
	// A new window may be cure enough, as it lowers the output limit. An old one is not.
	if window == budget.Window || fault.Window == 0 || fault.PromptTokens == 0 {
		tokens = max(tokens, window+1)
	}
	return &events.ContextOverflowed{Model: o.request.Model, Error: fault.Message, Window: window, Tokens: tokens, Usage: o.reply.Usage}
}

// billed is the event that accounts for an unused outcome, if it cost anything.
func billed(o outcome) []events.Body {
	if p, ok := o.(paid); ok {
		if bill := p.bill(); bill.Usage.Total() > 0 {
			return []events.Body{&bill}
		}
	}
	return nil
}

// tidy makes a reply fit to be sent back to any provider: calls get our IDs, and
// broken arguments become an empty object in a reply that counts as cut off.
func tidy(reply providers.Reply, seq uint64) ([]events.Part, events.Stop) {
	parts, stop, calls := make([]events.Part, 0, len(reply.Parts)), reply.Stop, 0
	if stop != events.StopDone && stop != events.StopRefused {
		stop = events.StopCutOff
	}
	for _, part := range reply.Parts {
		if part.ProviderData != nil && part.ProviderData.Format(jsontext.AllowInvalidUTF8(true)) != nil {
			part.ProviderData = nil
		}
		if part.Type == events.PartToolCall {
			if stop == events.StopRefused || calls == maxCalls {
				continue
			}
			part.CallID, part.Name = events.CallID(seq, calls), toolName(part.Name)
			calls++
			if len(part.Arguments) == 0 {
				part.Arguments = jsontext.Value("{}")
			}
			if part.Arguments.Format(jsontext.AllowInvalidUTF8(true)) != nil || part.Arguments.Kind() != '{' {
				part.Arguments, stop = jsontext.Value("{}"), events.StopCutOff
			}
		}
		parts = append(parts, part)
	}
	return parts, stop
}

// toolName keeps an invented name from making every later request invalid.
func toolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), 64)], "_")
}

// silent reports whether a reply has neither a call nor a word.
func silent(parts []events.Part) bool {
	return !events.Message{Parts: parts}.Has(events.PartToolCall) && strings.TrimSpace(events.TextOf(parts)) == ""
}
