package compaction

import (
	"fmt"
	"slices"

	"harness-node/events"
)

// History is the conversation that the model sees, and what is known of its size.
// Requests in flight share Messages, so an element is never changed in place.
type History struct {
	Messages []events.Message `json:"messages"`
	// Starts are the indexes at which turns, or what a fold left of one, begin.
	Starts []int `json:"starts"`
	// Summary is the last one that a model wrote.
	Summary events.Text `json:"summary,omitzero"`

	// CountedTokens is the number of tokens that the provider last counted, or zero if there is
	// none. It includes the system prompt, the tools and the first CountedMessages messages.
	CountedTokens   int     `json:"reading,omitzero"`
	CountedMessages int     `json:"covers,omitzero"`
	Density         Density `json:"density,omitzero"`
	// MaxBytes is the request size that the provider is known to refuse above, or zero.
	MaxBytes int `json:"max_bytes,omitzero"`
	// Refused says that the provider turned down the history as it stands.
	Refused bool `json:"refused,omitzero"`

	// TokensAfterFold is the size in tokens at which the last attempt to fold left the context,
	// and Failed says whether that attempt failed.
	TokensAfterFold int  `json:"floor,omitzero"`
	Failed          bool `json:"failed,omitzero"`
}

// Add appends a message.
func (h *History) Add(m events.Message, opensTurn bool) {
	if opensTurn {
		h.Starts = append(h.Starts, len(h.Messages))
	}
	h.Messages = append(h.Messages, m)
}

// Last is the newest message.
func (h *History) Last() events.Message { return h.Messages[len(h.Messages)-1] }

// Tokens is the size of the context: the provider's last count, plus an estimate for the
// messages that came after it.
func (h *History) Tokens(p Prefix) int {
	if h.CountedTokens == 0 {
		return h.Density.Tokens(p.chars() + sizeOfAll(h.Messages).Chars)
	}
	return h.CountedTokens + h.Density.Tokens(sizeOfAll(h.Messages[h.CountedMessages:]).Chars)
}

// Bytes is about the size of a request's body.
func (h *History) Bytes(p Prefix) int { return p.chars() + sizeOfAll(h.Messages).Bytes }

// RecordUsage takes the usage of the reply that was just added, and from it the session's
// Density. Usage that the provider did not report, and that is only an estimate, is
// ignored.
//
// The first count after a fold also replaces TokensAfterFold, which until then was an estimate.
func (h *History) RecordUsage(p Prefix, usage events.Usage) {
	h.Refused = false
	if !usage.Measured() {
		return
	}
	h.Density = densityOf(usage.Prompt(), p.chars()+sizeOfAll(h.Messages[:len(h.Messages)-1]).Chars)
	if firstSinceFold := h.CountedTokens == 0 && h.TokensAfterFold > 0 && !h.Failed; firstSinceFold || usage.Total() < h.TokensAfterFold {
		h.TokensAfterFold = usage.Total()
	}
	h.CountedTokens, h.CountedMessages = usage.Total(), len(h.Messages)
}

// RecordOverflow records that the provider refused the request as too large, and the size in
// tokens or the limit in bytes that this showed. Unless the last fold failed, TokensAfterFold is
// cleared, so that the next fold need not wait for the context to grow.
func (h *History) RecordOverflow(p Prefix, e *events.ContextOverflowed) {
	h.Refused = true
	if !h.Failed {
		h.TokensAfterFold = 0
	}
	if e.MaxBytes > 0 {
		h.MaxBytes = e.MaxBytes
		return
	}
	h.CountedTokens, h.CountedMessages = e.Tokens, len(h.Messages)
	h.Density = densityOf(e.Tokens, p.chars()+sizeOfAll(h.Messages).Chars)
}

// RecordFailure notes that no summary could be had at this size.
func (h *History) RecordFailure(tokens int) { h.TokensAfterFold, h.Failed = tokens, true }

// Splice replaces the folded messages with their summary. It is the only way in
// which a history shrinks, live and in replay.
func (h *History) Splice(fold *events.HistoryCompacted, summary events.Message) error {
	cut := 1 + slices.IndexFunc(h.Messages, func(m events.Message) bool { return m.ID == fold.LastID })
	if cut == 0 || h.Messages[0].ID != fold.FirstID || summary.ID != fold.SummaryID {
		return fmt.Errorf("the fold of %s to %s into %s does not match the history", fold.FirstID, fold.LastID, fold.SummaryID)
	}
	var starts []int
	if cut < len(h.Messages) {
		starts = append(starts, 1)
	}
	for _, start := range h.Starts {
		if start > cut {
			starts = append(starts, start-cut+1)
		}
	}
	// Reasoning is signed over everything before it, which the fold has changed.
	kept := withoutReasoning(h.Messages[cut:])
	*h = History{
		Messages:        append([]events.Message{summary}, kept...),
		Starts:          starts,
		Summary:         fold.Summary,
		Density:         h.Density,
		MaxBytes:        h.MaxBytes,
		TokensAfterFold: fold.TokensAfter,
	}
	return nil
}

// HasOpaque reports whether any message holds reasoning or a provider's own data.
func (h *History) HasOpaque() bool {
	return slices.ContainsFunc(h.Messages, func(m events.Message) bool {
		return slices.ContainsFunc(m.Parts, func(p events.Part) bool {
			return p.Type == events.PartReasoning || p.ProviderData != nil
		})
	})
}

// DropOpaque removes what HasOpaque looks for.
func (h *History) DropOpaque() {
	h.Messages = withoutReasoning(h.Messages)
	for _, m := range h.Messages {
		for i := range m.Parts {
			m.Parts[i].ProviderData = nil
		}
	}
}

// withoutReasoning returns a deep copy. Every reply has text or a call, so none is left empty.
func withoutReasoning(messages []events.Message) []events.Message {
	copies := slices.Clone(messages)
	for i, m := range copies {
		copies[i].Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p events.Part) bool { return p.Type == events.PartReasoning })
	}
	return copies
}
