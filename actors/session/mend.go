package session

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers"
)

// A provider may refuse a request for something that the session has stored, and would then
// refuse every later one. So the request is sent again with more and more of it rewritten.
// A mend is only on trial until a reply comes; if none helps, the history stays as it was.

var (
	blamesTool    = regexp.MustCompile(`(?i)\btools[.\[](\d+)|input_schema|invalid schema|function_?declarations`)
	blamesMessage = regexp.MustCompile(`(?i)\b(messages|input|contents)[.\[]\d|tool[_ ](use|result|call)|function[_ ]?(call|response)|content block|\bimage|\brole\b`)
	messageMends  = []events.Mend{events.MendLastStep, events.MendAttachments, events.MendAll}
)

// nextMend gives the event for the next mend to try, or nil if none is left or the
// refusal does not point at the conversation, as one for a wrong model name does not.
func (s *State) nextMend(fault *providers.Error) *events.RequestRefused {
	if fault.Class != providers.Permanent || fault.Status != 400 && fault.Status != 422 {
		return nil
	}
	tried := s.Retry.Mend
	if match := blamesTool.FindStringSubmatch(fault.Message); match != nil {
		if tools := s.blamedTools(fault.Message, match[1]); len(tools) > len(tried.Tools) {
			return &events.RequestRefused{Error: fault.Message, Mend: events.MendTools, Tools: tools}
		}
		return nil
	}
	if next := slices.Index(messageMends, tried.Mend) + 1; blamesMessage.MatchString(fault.Message) && next < len(messageMends) {
		return &events.RequestRefused{Error: fault.Message, Mend: messageMends[next], Tools: tried.Tools}
	}
	return nil
}

// blamedTools adds to the tools that are being mended those that an error names, by their
// place or their name. If that adds none, it adds all that come from MCP servers.
func (s *State) blamedTools(message, place string) []string {
	tools := slices.Clone(s.Retry.Mend.Tools)
	add := func(blamed func(i int, name string) bool) {
		for i, spec := range s.Setup.Tools {
			if blamed(i, spec.Name) && !slices.Contains(tools, spec.Name) {
				tools = append(tools, spec.Name)
			}
		}
	}
	// Gemini counts declarations within its one entry of tools.
	byPlace := !strings.Contains(strings.ToLower(message), "declarations")
	add(func(i int, name string) bool {
		return byPlace && strconv.Itoa(i) == place || strings.Contains(message, "'"+name+"'")
	})
	if len(tools) == len(s.Retry.Mend.Tools) {
		add(func(_ int, name string) bool { return strings.HasPrefix(name, "mcp__") })
	}
	return tools
}

// mended is the history and the tools with the mend that is on trial, if one is. A mended
// tool takes any object, and the model reads its schema in the description.
func (s *State) mended() ([]events.Message, []events.ToolSpec) {
	mend, tools := s.Retry.Mend, s.Setup.Tools
	if len(mend.Tools) > 0 {
		tools = slices.Clone(tools)
	}
	for i, spec := range tools {
		if slices.Contains(mend.Tools, spec.Name) {
			tools[i].Description = events.NewText(fmt.Sprintf("%s Its arguments follow this schema: %s", spec.Description, spec.Schema))
			tools[i].Schema = jsontext.Value(`{"type":"object","properties":{}}`)
		}
	}
	return compaction.Mended(s.History.Messages, mend.Mend), tools
}

// keepMend makes the mend on trial last, now that the provider has answered.
func (s *State) keepMend() { s.History.Messages, s.Setup.Tools = s.mended() }

// leastThinkingRoom is the output limit at or below which a model that reasons cannot be expected to answer.
const leastThinkingRoom = 1024

// outOfRoomToThink explains a reply whose reasoning used up its output limit, or returns "".
// With more room than the least, the model is first given as many tries as for any empty reply.
func (s *State) outOfRoomToThink(call ModelCall, window int) string {
	limit := call.Request.MaxOutput
	if call.Reply.Stop != events.StopCutOff || limit == 0 || call.Reply.Usage.Output < limit*9/10 || limit > leastThinkingRoom && s.Retry.Empties < maxEmpties {
		return ""
	}
	return fmt.Sprintf("%s used all its %d tokens of output on reasoning, and gave no answer. Its window is %d tokens. "+
		"Give it a larger window (for Ollama, set OLLAMA_CONTEXT_LENGTH to 32768 or more and restart its server), "+
		"a larger max_output_tokens, or a lower reasoning_effort", call.Request.Model, limit, window)
}
