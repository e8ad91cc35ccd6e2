package compaction

import (
	"fmt"
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// Opening begins every summary message.
const Opening = "The earlier conversation was compacted. This summary replaces it:"

// keptAreNewer keeps a model from doing again what a summary lists as its next step.
const keptAreNewer = "The messages below are newer than this summary, so its next steps may be done already. "

// Pin is an operator's message that has to outlast every fold.
type Pin struct {
	MessageID string `json:"message_id"`
	// Input is the seq at which the operator sent it.
	Input uint64      `json:"input"`
	Text  events.Text `json:"text"`
}

// Pinned is what never passes through a summary.
type Pinned struct {
	// Goal states the goal, its check and the latest verdict.
	Goal string
	Pins []Pin
}

// pinRoom is how many characters the restated messages may take.
func (h *History) pinRoom(b Budget) int {
	return min(h.Density.Chars(min(b.room(h.Density)/4, largestBatch)), h.ByteLimit()/4)
}

// restate writes out the goal and the pinned messages in at most about room characters. It
// leaves out the messages in kept, which the model still sees. If the rest do not fit, the
// longest lose their middle and the oldest are only named.
func (p Pinned) restate(kept []events.Message, room int) string {
	pins := slices.DeleteFunc(slices.Clone(p.Pins), func(pin Pin) bool {
		return slices.ContainsFunc(kept, func(m events.Message) bool { return m.ID == pin.MessageID })
	})
	if len(pins) == 0 {
		return p.Goal
	}
	const heading = "\n\n" + excerpt.Marker + " The operator said this earlier (%s), and it still stands:\n"
	var out strings.Builder
	out.WriteString(p.Goal)
	if most := max(1, room/(2*len(heading))); len(pins) > most {
		older := pins[:len(pins)-most]
		fmt.Fprintf(&out, "\n\n%s %d older messages of the operator, from %s to %s, do not fit here. Read them with recall.",
			excerpt.Marker, len(older), older[0].MessageID, older[len(older)-1].MessageID)
		pins = pins[len(older):]
	}
	sizes := make([]int, len(pins))
	for i, pin := range pins {
		sizes[i] = pin.Text.Len()
	}
	share := excerpt.Share(sizes, room-len(pins)*len(heading))
	for _, pin := range pins {
		fmt.Fprintf(&out, heading, pin.MessageID)
		out.WriteString(excerpt.Ends(pin.Text.String(), share, recallHint(pin.MessageID)))
	}
	return strings.TrimSpace(out.String())
}

// Digest is what stands for folded messages.
type Digest struct {
	// Summary is the model's text, and Parts the whole message around it.
	Summary string
	Parts   []events.Part
}

// Digest frames a model's summary, and restates what is pinned.
func (h *History) Digest(b Budget, plan Plan, pinned Pinned, summary string) Digest {
	return h.buildDigest(b, plan, pinned, summary, "Use recall to search or read what was compacted.")
}

// DigestWithoutModel stands in for a summary when no model can write one: the previous
// summary, and a list of the newest messages that are dropped.
func (h *History) DigestWithoutModel(b Budget, plan Plan, pinned Pinned) Digest {
	room := h.Density.Chars(b.summary(h.Density))
	var lines []string
	for i, left := plan.Cut-1, room/2; i >= h.summaryEnd() && left > 0; i-- {
		m := h.Messages[i]
		line := m.ID + " " + excerpt.Ends(strings.Join(strings.Fields(Render(m)), " "), 200, "")
		lines, left = append(lines, line), left-len(line)
	}
	slices.Reverse(lines)
	note := fmt.Sprintf("Messages up to %s were dropped with no new summary. Use recall to search or read them.", h.Messages[plan.Cut-1].ID)
	if len(lines) > 0 {
		note += " The last of them:\n" + excerpt.Quote(strings.Join(lines, "\n"))
	}
	// The previous summary stays whole unless it is all that is left to shrink.
	previous := h.Summary.String()
	if plan.Cut == h.summaryEnd() {
		previous = excerpt.Ends(previous, room, recallHint(h.Messages[0].ID))
	}
	return h.buildDigest(b, plan, pinned, previous, note)
}

func (h *History) buildDigest(b Budget, plan Plan, pinned Pinned, summary, note string) Digest {
	if plan.Cut < len(h.Messages) {
		note = keptAreNewer + note
	}
	parts := []events.Part{events.TextPart(Opening + "\n\n" + excerpt.Disarm(summary) + "\n\n" + excerpt.Marker + " " + note)}
	if restated := pinned.restate(h.Messages[plan.Cut:], h.pinRoom(b)); restated != "" {
		parts = append(parts, events.TextPart(restated))
	}
	return Digest{summary, parts}
}

// tokensAfter estimates the context once the digest has replaced the folded messages.
func (h *History) tokensAfter(b Budget, plan Plan, digest Digest) int {
	return h.Density.Tokens(b.Prefix.chars() + SizeOf(digest.Parts).Chars + sizeOfAll(withoutReasoning(h.Messages[plan.Cut:])).Chars)
}

// Shrinks reports whether the fold makes the context smaller.
func (h *History) Shrinks(b Budget, plan Plan, digest Digest) bool {
	folded := sizeOfAll(h.Messages[:plan.Cut])
	if plan.Cut == h.summaryEnd() { // a summary is cut down only for a real gain, so that this ends
		return SizeOf(digest.Parts).Chars < folded.Chars*9/10
	}
	// A reading may hold tokens that the estimate cannot see, such as reasoning.
	unseen := h.Tokens(b.Prefix) > 2*h.tokensAfter(b, plan, digest)
	return len(digest.Summary) < folded.Chars || unseen
}

// CompactedEvent returns the event that makes the fold take effect, given the ID of its summary message.
func (h *History) CompactedEvent(b Budget, plan Plan, digest Digest, summaryID string) *events.HistoryCompacted {
	return &events.HistoryCompacted{
		FirstID:      h.Messages[0].ID,
		LastID:       h.Messages[plan.Cut-1].ID,
		TurnsFolded:  plan.Turns,
		SummaryID:    summaryID,
		Summary:      events.NewText(digest.Summary),
		Mechanical:   plan.Mechanical,
		TokensBefore: h.Tokens(b.Prefix),
		TokensAfter:  h.tokensAfter(b, plan, digest),
		Window:       b.Window,
	}
}

// Render writes a message as plain text, without its reasoning or images.
func Render(m events.Message) string {
	var out strings.Builder
	for _, p := range m.Parts {
		switch p.Type {
		case events.PartText:
			fmt.Fprintf(&out, "%s: %s\n", speaker(m), p.Text)
		case events.PartBlob:
			fmt.Fprintf(&out, "(%s left out)\n", p.MediaType)
		case events.PartToolCall:
			fmt.Fprintf(&out, "call: %s %s\n", p.Name, p.Arguments)
		case events.PartToolResult:
			label := "result"
			if p.IsError {
				label = "error"
			}
			fmt.Fprintf(&out, "%s:\n%s\n", label, excerpt.Quote(p.Content.String()))
		}
	}
	return out.String()
}

func speaker(m events.Message) string {
	if m.Origin == events.OriginOperator {
		return string(m.Origin)
	}
	return string(m.Role)
}
