package session

import (
	"cmp"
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

// CallWorker asks the session's model for its next step. Its outcome is WorkerReplied.
type CallWorker struct {
	untilStopped
	Request *providers.Request
}

func (s *State) request(w World, model string) providers.Request {
	req := providers.Request{Model: model, SessionID: s.ID, Effort: s.Setup.Effort, LongCache: s.Cache.wantsLong(w, model)}
	req.Flex, req.FlexUntil = s.flex(w)
	return req
}

func (s *State) callWorker(w World) CallWorker {
	req := s.request(w, s.worker())
	messages, tools := s.mended()
	req.Purpose, req.System, req.Tools, req.Messages = events.PurposeWork, s.Setup.System, tools, slices.Clip(messages)
	req.MaxOutput = s.budget(w, req.Model).Output(s.History.Tokens(s.prefix()))
	return CallWorker{Request: &req}
}

// ModelCall is a request, and what came of it.
type ModelCall struct {
	Request *providers.Request
	Reply   providers.Reply
	Err     error
}

// Answered reports whether the call brought a whole reply with something in it.
func (a ModelCall) Answered() bool { return a.Err == nil && !silent(a.Reply.Parts) }

func (a ModelCall) bill() events.UsageAdded {
	return events.UsageAdded{Purpose: a.Request.Purpose, Calls: 1, Usage: a.Reply.Usage}
}

// fault is the call's error with its class, or nil.
func (a ModelCall) fault() *providers.Error { return classify(a.Err) }

func classify(err error) *providers.Error {
	if err == nil {
		return nil
	}
	fault := providers.Error{Class: providers.Transient}
	if classified := (*providers.Error)(nil); errors.As(err, &classified) {
		fault = *classified
	}
	fault.Message = ErrorText(err)
	return &fault
}

// WorkerReplied is the outcome of CallWorker.
type WorkerReplied struct{ ModelCall }

// settle records the reply, or what is to be done about its failure. A reply with nothing
// in it is asked for again, unless its usage shows that the window left it no room.
func (o WorkerReplied) settle(s *State, w World) []events.Body {
	budget, usage := s.budget(w, o.Request.Model), o.Reply.Usage
	parts, stop := normalizeReply(o.Reply, s.Seq+1)
	fault := o.fault()
	if fault == nil && stop != events.StopRefused && silent(parts) {
		// A reply that stops far short of its limit, behind a large prompt, ran into the window.
		starved := stop == events.StopCutOff && usage.Output < o.Request.MaxOutput/2 && usage.Prompt() > max(leastWindow, budget.Window)/2
		switch noRoom := s.outOfRoomToThink(o.ModelCall, budget.Window); {
		case usage.Measured() && (starved || usage.Prompt() > budget.Ceiling):
			fault = &providers.Error{Class: providers.Overflow, Message: "the window left no room for a reply", PromptTokens: usage.Prompt()}
		case noRoom != "":
			fault = &providers.Error{Class: providers.Permanent, Message: noRoom}
		case s.Retry.Empties < maxEmpties:
			stall := s.stall(w, o.ModelCall, &providers.Error{Class: providers.Transient, Message: "the reply was empty"})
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
	added.Message.Model, added.Message.Stop, added.Usage = o.Request.Model, stop, usage
	added.Context = events.Context{Tokens: usage.Total(), Window: budget.Window}
	if !usage.Measured() {
		added.Context.Tokens = s.History.Tokens(s.prefix())
	}
	return []events.Body{added}
}

func (o WorkerReplied) failed(s *State, w World, fault *providers.Error, budget compaction.Budget) []events.Body {
	switch mend := s.nextMend(fault); {
	case mend != nil:
		return append(Bill(o), mend)
	case fault.Class == providers.Overflow:
		return []events.Body{o.overflow(s, fault, budget)}
	case fault.Class == providers.TooLarge:
		return append(Bill(o), &events.ContextOverflowed{Model: o.Request.Model, Error: fault.Message, MaxBytes: s.History.Bytes(s.prefix()) * 3 / 4})
	case fault.Class == providers.StaleReasoning && s.History.HasOpaque():
		return append(Bill(o), &events.ReasoningDropped{Error: fault.Message})
	case s.retries(fault, s.Retry.Worker != "" && s.Retry.Worker != s.Setup.Model):
		return []events.Body{s.stalledEvent(s.stall(w, o.ModelCall, fault))}
	}
	return append(Bill(o), s.fail(events.PauseProviderError, "%s", fault.Message).Body)
}

// overflow works out a window and a size from which a smaller request follows.
func (o WorkerReplied) overflow(s *State, fault *providers.Error, budget compaction.Budget) *events.ContextOverflowed {
	tokens := cmp.Or(fault.PromptTokens, s.History.Tokens(s.prefix()))
	window := fault.Window
	if window == 0 {
		// What the provider has accepted is known to fit.
		window = max(leastWindow, tokens*3/4)
		if !s.History.Refused {
			window = max(window, s.History.CountedTokens)
		}
		window = min(window, cmp.Or(budget.Window, window))
	}
	// A new window may be cure enough, as it lowers the output limit. An old one is not.
	if window == budget.Window || fault.Window == 0 || fault.PromptTokens == 0 {
		tokens = max(tokens, window+1)
	}
	return &events.ContextOverflowed{Model: o.Request.Model, Error: fault.Message, Window: window, Tokens: tokens, Usage: o.Reply.Usage}
}

// normalizeReply makes a reply fit to be sent back to any provider: calls get our IDs, and
// broken arguments become an empty object in a reply that counts as cut off.
func normalizeReply(reply providers.Reply, seq uint64) ([]events.Part, events.Stop) {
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
