package compaction

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// Mended returns the messages with those that a mend covers rewritten in a form that every
// provider takes. Their number and IDs stay, and the journal keeps them as they were.
func Mended(messages []events.Message, mend events.Mend) []events.Message {
	switch mend {
	case events.MendLastStep:
		// The request before this one was accepted, so the fault is likely in what came after it.
		from := len(messages) - 1
		for from > 0 && messages[from].Role != events.RoleAssistant {
			from--
		}
		return slices.Concat(messages[:from], rewrite(messages[from:], asText))
	case events.MendAttachments, events.MendTools: // signed reasoning is bound to the tools too
		return rewrite(messages, func(m events.Message) events.Message { return withoutAttachments(m, mend == events.MendTools) })
	case events.MendAll:
		return rewrite(messages, asText)
	}
	return messages
}

func rewrite(messages []events.Message, change func(events.Message) events.Message) []events.Message {
	changed := make([]events.Message, len(messages))
	for i, m := range messages {
		changed[i] = change(m)
	}
	return changed
}

// withoutAttachments drops what only one provider can read, and images unless they are to be kept.
func withoutAttachments(m events.Message, keepImages bool) events.Message {
	parts := make([]events.Part, 0, len(m.Parts))
	for _, p := range m.Parts {
		p.ProviderData, p.ProviderCallID = nil, ""
		switch last := len(parts) - 1; {
		case p.Type == events.PartReasoning:
		case p.Type != events.PartBlob || keepImages:
			parts = append(parts, p)
		case last >= 0 && parts[last].Type == events.PartToolResult:
			parts[last].Content = events.NewText(parts[last].Content.String() + "\n" + imageLeftOut)
		default:
			parts = append(parts, events.TextPart(imageLeftOut))
		}
	}
	m.Parts = parts
	return m
}

const imageLeftOut = "(an image was left out, since the provider refused the request)"

// asText puts calls and results into words. Results become the user's, and so are quoted.
func asText(m events.Message) events.Message {
	var texts []string
	for _, p := range withoutAttachments(m, false).Parts {
		switch p.Type {
		case events.PartText:
			texts = append(texts, p.Text.String())
		case events.PartToolCall:
			texts = append(texts, fmt.Sprintf("(I called %s with %s.)", p.Name, p.Arguments))
		case events.PartToolResult:
			texts = append(texts, excerpt.Marker+" The call returned:\n"+excerpt.Quote(p.Content.String()))
		}
	}
	if m.Role == events.RoleTool {
		m.Role, m.Origin = events.RoleUser, events.OriginRuntime
	}
	m.Parts = []events.Part{events.TextPart(strings.Map(printable, strings.Join(texts, "\n\n")))}
	return m
}

func printable(r rune) rune {
	if unicode.IsControl(r) && !unicode.IsSpace(r) {
		return unicode.ReplacementChar
	}
	return r
}
