package events

import (
	"fmt"

	"harness-node/internal/util/words"
)

// CompactionRequested is an operator's request to compact.
type CompactionRequested struct {
	// KeepTurns is how many whole turns stay.
	KeepTurns int `json:"keep_turns"`
	// Model, if set, writes the summary.
	Model string `json:"model,omitzero"`
}

// TypeCompactionRequested names [CompactionRequested].
const TypeCompactionRequested Type = "compaction.requested"

func (*CompactionRequested) Type() Type { return TypeCompactionRequested }

var _ = declare(func(e *CompactionRequested, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Compaction requested", Detail: "keeping " + words.Count(e.KeepTurns, "turn"), Minor: true}}
})

// CompactionFailed says that no usable summary could be had. The history is unchanged.
type CompactionFailed struct {
	// Error says why.
	Error string `json:"error"`
	// FreesNothing says that a summary was written, but was no shorter than what it would replace.
	FreesNothing bool `json:"frees_nothing,omitzero"`
	// Tokens is the size of the context at the time.
	Tokens int `json:"tokens"`
	// Calls counts the model calls that were tried.
	Calls int   `json:"calls,omitzero"`
	Usage Usage `json:"usage,omitzero"`
}

// TypeCompactionFailed names [CompactionFailed].
const TypeCompactionFailed Type = "compaction.failed"

func (*CompactionFailed) Type() Type { return TypeCompactionFailed }

var _ = declare(func(e *CompactionFailed, _ Event) []Note {
	return []Note{{Kind: NoteWarning, Title: "Compaction failed", Detail: e.Error}}
})

// HistoryCompacted replaces the messages from FirstID to LastID with the summary
// message that was journalled just before.
type HistoryCompacted struct {
	FirstID string `json:"compact_first_id"`
	LastID  string `json:"compact_last_id"`
	// TurnsFolded counts the turns that were replaced.
	TurnsFolded int `json:"compact_turns_folded"`
	// SummaryID is the message that holds the summary.
	SummaryID string `json:"compact_summary_id"`
	// Summary is the model's own text, without what the runtime adds around it.
	Summary Text `json:"compact_summary"`
	// Mechanical means that no model wrote a summary: the previous one was kept.
	Mechanical bool `json:"compact_mechanical,omitzero"`
	// TokensBefore is the size of the context before.
	TokensBefore int `json:"tokens_before"`
	// TokensAfter is its size afterwards.
	TokensAfter int `json:"tokens_after"`
	// Window is the most tokens that the model takes.
	Window int `json:"window,omitzero"`
	// Calls counts the model calls that the summary took.
	Calls int   `json:"calls,omitzero"`
	Usage Usage `json:"usage,omitzero"`
}

// TypeHistoryCompacted names [HistoryCompacted].
const TypeHistoryCompacted Type = "history.compacted"

func (*HistoryCompacted) Type() Type { return TypeHistoryCompacted }

var _ = declare(func(e *HistoryCompacted, _ Event) []Note {
	detail := fmt.Sprintf("%s → %s tokens", words.Number(e.TokensBefore), words.Number(e.TokensAfter))
	if e.Window > 0 {
		detail += " in a window of " + words.Number(e.Window)
	}
	if e.Mechanical {
		detail += ", with no new summary"
	}
	return []Note{{Kind: NoteCompaction, Title: "Compacted", Detail: detail}}
})

// ContextOverflowed says that a provider refused a request as too large, and what that showed about its limit.
type ContextOverflowed struct {
	// Model is the one that refused.
	Model string `json:"model"`
	// Error is the provider's message.
	Error string `json:"error"`
	// Window is the model's window from now on, and Tokens the size of the refused request.
	Window int `json:"window,omitzero"`
	Tokens int `json:"tokens,omitzero"`
	// MaxBytes is set instead when the request had too many bytes.
	MaxBytes int   `json:"max_bytes,omitzero"`
	Usage    Usage `json:"usage,omitzero"`
}

// TypeContextOverflowed names [ContextOverflowed].
const TypeContextOverflowed Type = "context.overflowed"

func (*ContextOverflowed) Type() Type { return TypeContextOverflowed }

var _ = declare(func(e *ContextOverflowed, _ Event) []Note {
	return []Note{{Kind: NoteWarning, Title: "Context overflowed", Detail: e.Error}}
})

// ReasoningDropped removes opaque reasoning from the history, because the provider refused it.
type ReasoningDropped struct {
	// Error is the provider's message.
	Error string `json:"error"`
}

// TypeReasoningDropped names [ReasoningDropped].
const TypeReasoningDropped Type = "reasoning.dropped"

func (*ReasoningDropped) Type() Type { return TypeReasoningDropped }

var _ = declare(func(e *ReasoningDropped, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Reasoning dropped", Detail: e.Error, Minor: true}}
})

// Mend says how much of a request that was refused as invalid is rewritten for the next try.
type Mend string

// The mends. Those of messages are tried in this order.
const (
	// MendLastStep turns the last reply, and all that follows it, into plain text.
	MendLastStep Mend = "last_step"
	// MendAttachments drops images and reasoning from every message.
	MendAttachments Mend = "attachments"
	// MendAll turns every message into plain text.
	MendAll Mend = "all"
	// MendTools changes no message but for its reasoning, and only the tools that are named.
	MendTools Mend = "tools"
)

// RequestRefused says that the provider found a request invalid, and what is tried next.
// The mend becomes part of the history only if a reply follows it.
type RequestRefused struct {
	// Error is the provider's.
	Error string `json:"error"`
	// Mend is what the next request changes in the messages.
	Mend Mend `json:"mend"`
	// Tools are those whose schemas move into their descriptions.
	Tools []string `json:"tools,omitempty"`
}

// TypeRequestRefused names [RequestRefused].
const TypeRequestRefused Type = "request.refused"

func (*RequestRefused) Type() Type { return TypeRequestRefused }

var _ = declare(func(e *RequestRefused, _ Event) []Note {
	return []Note{{Kind: NoteRetry, Title: "Mending a refused request", Detail: e.Error}}
})
