package session

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const askForRealCall = excerpt.Marker + " Your reply holds a tool call written as text, so nothing was run. " +
	"Make it as a real tool call. If you meant no call, give your answer again."

// textCall matches the forms in which models write a call, and captures the tool's name.
var textCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`"(?:name|tool|tool_name|function)"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|args|parameters|input)"\s*:`,
		`<(?:[\w:]*invoke|function|tool|tool_call|tool_use)(?:\s+name)?\s*=\s*"?([\w-]+)`,
		`(?:<tool_call>|\[TOOL_CALLS\]|<tool_name>|\bto=functions\.)\s*([\w-]+)`,
		`(?m:^)(?:functions\.)?([\w-]+)(?:\(\s*(?:\{|\w+\s*=)| \{")`,
		`(?m:^)<([\w-]+)>\s*<\w+>`,
	}, "|"))
})

// wroteCallAsText reports whether the last reply, which made no call, ends in one that was
// written as text. The model is asked once: the answer to that request is taken as it is.
func (s *State) wroteCallAsText() bool {
	messages := s.History.Messages
	if n := len(messages); n > 1 && messages[n-2].Origin == events.OriginRuntime && messages[n-2].Text() == askForRealCall {
		return false
	}
	// An answer that only mentions a call goes on in prose.
	text := strings.TrimSpace(s.History.Last().Text())
	if text == "" || !strings.ContainsAny(text[len(text)-1:], "}])>`") {
		return false
	}
	return slices.ContainsFunc(textCall().FindAllStringSubmatch(text, -1), func(match []string) bool {
		name := strings.Join(match[1:], "")
		return slices.ContainsFunc(s.Setup.Tools, func(spec events.ToolSpec) bool { return spec.Name == name })
	})
}
