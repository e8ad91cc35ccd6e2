package wire

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"harness-node/events"
	"harness-node/providers"
)

// Servers refuse blank texts, so these stand in for the ones that cannot be left out.
var (
	blankPrompt = events.TextPart("(empty message)")
	blankResult = events.NewText("(no output)")
)

// Turn is all that one side says before the other speaks. Results are the user's, and come first.
type Turn struct {
	Assistant bool
	// Parts are valid until the next turn. No text or result is blank, and no
	// reasoning is last. ProviderData is the requested model's own, and all reasoning has some.
	Parts []events.Part
	// Trailing is the model's own reasoning from behind its last text or call, which most wires refuse.
	Trailing []events.Part
	// Following is how many turns come after this one.
	Following int

	ids *callIDs
}

// Turns yields a request's history as alternating turns.
func Turns(req *providers.Request) iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		turn := Turn{Following: changesOfSpeaker(req.Messages), ids: new(callIDs)}
		for i := range req.Messages {
			m := &req.Messages[i]
			assistant := m.Role == events.RoleAssistant
			if assistant && visibleLength(m) == 0 {
				continue
			}
			if assistant != turn.Assistant {
				if !yield(turn) {
					return
				}
				turn = Turn{Assistant: assistant, Parts: turn.Parts[:0], Following: turn.Following - 1, ids: turn.ids}
			}
			if assistant {
				turn.addReply(m, m.Model == req.Model)
			} else {
				turn.addInput(m.Parts)
			}
		}
		yield(turn)
	}
}

func changesOfSpeaker(messages []events.Message) (n int) {
	previous := false
	for i := range messages {
		assistant := messages[i].Role == events.RoleAssistant
		if assistant != previous && (!assistant || visibleLength(&messages[i]) > 0) {
			n, previous = n+1, assistant
		}
	}
	return n
}

// visibleLength is the number of parts up to a reply's last text or call.
func visibleLength(m *events.Message) int {
	n := len(m.Parts)
	for n > 0 && !isVisible(&m.Parts[n-1]) {
		n--
	}
	return n
}

func isVisible(p *events.Part) bool {
	return p.Type == events.PartToolCall || p.Type == events.PartText && !Blank(p.Text)
}

func (t *Turn) addReply(m *events.Message, own bool) {
	visible := visibleLength(m)
	for i, p := range m.Parts {
		if !own {
			p.ProviderData = nil
		} else if p.Type == events.PartToolCall {
			p.CallID = t.ids.forCall(&p)
		}
		switch signed := p.Type == events.PartReasoning && len(p.ProviderData) > 0; {
		case signed && i >= visible:
			t.Trailing = append(t.Trailing, p)
		case signed || isVisible(&p):
			t.Parts = append(t.Parts, p)
		}
	}
}

func (t *Turn) addInput(parts []events.Part) {
	before := len(t.Parts)
	for _, p := range parts {
		if p.Type == events.PartToolResult && Blank(p.Content) {
			p.Content = blankResult
		}
		if p.Type != events.PartText || !Blank(p.Text) {
			p.ProviderData, p.CallID = nil, t.ids.forResult(p.CallID)
			t.Parts = append(t.Parts, p)
		}
	}
	if len(t.Parts) == before {
		t.Parts = append(t.Parts, blankPrompt)
	}
}

// Attached returns the images that belong to the result at index i.
func (t Turn) Attached(i int) []events.Part {
	end := i + 1
	for end < len(t.Parts) && t.Parts[end].Type == events.PartBlob && t.Parts[end].CallID == t.Parts[i].CallID {
		end++
	}
	return t.Parts[i+1 : end]
}

// Blank reports whether a text is only white space, without decoding it.
func Blank(t events.Text) bool {
	for rest := t.JSON()[1:]; rest != `"`; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\\' && strings.IndexByte("ntrf", rest[1]) >= 0:
			size = len(`\n`)
		case strings.HasPrefix(rest, `\u000b`):
			size = len(`\u000b`)
		case !unicode.IsSpace(r):
			return false
		}
		rest = rest[size:]
	}
	return true
}

// ModelID is the model's name on the wire.
func ModelID(req *providers.Request) string {
	_, id, _ := strings.Cut(req.Model, "/")
	return id
}

// Cacheable reports whether the request shares its prefix with others. One that
// does not would pay for a cache write that nothing reads.
func Cacheable(req *providers.Request) bool {
	return req.Purpose != events.PurposeEvaluation && (req.Purpose != events.PurposeSummary || len(req.Tools) > 0)
}

// CacheControl is the member that marks the end of what Anthropic's models are to cache.
func CacheControl(req *providers.Request) string {
	if req.LongCache {
		return `"cache_control":{"type":"ephemeral","ttl":"1h"}`
	}
	return `"cache_control":{"type":"ephemeral"}`
}
