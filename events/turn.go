package events

import (
	"fmt"
	"time"

	"harness-node/internal/util/words"
)

// Delivery says when a prompt to a busy session reaches the model.
type Delivery string

// The deliveries.
const (
	DeliverSteer    Delivery = "steer"
	DeliverNextTurn Delivery = "next_turn"
)

// InputQueued puts a prompt in the inbox.
type InputQueued struct {
	Parts    []Part   `json:"parts"`
	Delivery Delivery `json:"delivery"`
	// Model, if set, is the session's model from this prompt on.
	Model string `json:"model,omitzero"`
}

// TypeInputQueued names [InputQueued].
const TypeInputQueued Type = "input.queued"

func (*InputQueued) Type() Type { return TypeInputQueued }

var _ = declare[*InputQueued](nil)

// MessageAdded adds a message to the history. A summary waits for HistoryCompacted.
type MessageAdded struct {
	Message Message `json:"message"`
	// Usage and Context come with a worker's reply.
	Usage   Usage   `json:"usage,omitzero"`
	Context Context `json:"context,omitzero"`
	// Input is the seq of the InputQueued that this message delivers.
	Input uint64 `json:"input_seq,omitzero"`
	// Signal is the signal that this result of a wait used up.
	Signal string `json:"signal,omitzero"`
	// Checkpoint is the managed workspace after this tool result, if it changed.
	Checkpoint string `json:"checkpoint,omitzero"`
	// Notes come with tool results. The model is told them once all its calls have a result.
	Notes []string `json:"notes,omitempty"`
}

// TypeMessage names [MessageAdded].
const TypeMessage Type = "message"

func (*MessageAdded) Type() Type { return TypeMessage }

var _ = declare[*MessageAdded](nil)

// Stall is a model call that failed and will be made again.
type Stall struct {
	Purpose Purpose `json:"purpose"`
	// Error says why the call failed.
	Error string `json:"error"`
	// Attempt counts the failures in a row.
	Attempt int `json:"attempt"`
	// RetryAt is when the next attempt is due.
	RetryAt time.Time `json:"retry_at"`
	// NextModel, if set, does the work for the rest of the turn.
	NextModel string `json:"next_model,omitzero"`
	// Slow means that no first token came in time.
	Slow bool `json:"slow,omitzero"`
	// NoCapacity means that the flex tier could not serve the call.
	NoCapacity bool `json:"no_capacity,omitzero"`
	// Empty means that the reply ended without text or a call.
	Empty bool  `json:"empty,omitzero"`
	Usage Usage `json:"usage,omitzero"`
}

func (s Stall) notes(now time.Time) []Note {
	next := "trying again in " + words.Span(s.RetryAt.Sub(now))
	if s.NextModel != "" {
		next = "going on with " + s.NextModel
	}
	if s.NoCapacity {
		return []Note{{Kind: NoteRetry, Title: "Waiting for flex capacity", Detail: next + "\n" + s.Error, Minor: s.Attempt > 1}}
	}
	return []Note{{Kind: NoteRetry, Title: "Stalled", Detail: fmt.Sprintf("attempt %d failed, %s\n%s", s.Attempt, next, s.Error)}}
}

// TurnStalled is a Stall outside any goal.
type TurnStalled struct {
	Stall
}

// TypeTurnStalled names [TurnStalled].
const TypeTurnStalled Type = "turn.stalled"

func (*TurnStalled) Type() Type { return TypeTurnStalled }

var _ = declare(func(e *TurnStalled, in Event) []Note {
	return e.notes(in.Time)
})

// Outcome says how a turn ended.
type Outcome string

// The outcomes.
const (
	OutcomeCompleted Outcome = "completed"
	OutcomeAborted   Outcome = "aborted"
	OutcomeError     Outcome = "error"
)

// TurnEnd closes a turn.
type TurnEnd struct {
	Outcome Outcome `json:"outcome"`
	// Error says why a turn that did not complete has ended.
	Error string `json:"error,omitzero"`
	// Halt is the reason for which an active goal pauses next.
	Halt PauseReason `json:"halt,omitzero"`
}

// TypeTurnEnd names [TurnEnd].
const TypeTurnEnd Type = "turn.end"

func (*TurnEnd) Type() Type { return TypeTurnEnd }

var _ = declare(func(e *TurnEnd, _ Event) []Note {
	// In a goal, the pause that follows gives the reason.
	minor := e.Halt != ""
	switch e.Outcome {
	case OutcomeError:
		return []Note{{Kind: NoteFailure, Title: "Turn failed", Detail: e.Error, Minor: minor}}
	case OutcomeAborted:
		return []Note{{Kind: NotePause, Title: "Turn aborted", Minor: minor}}
	}
	return nil
})

// UsageAdded accounts for model calls whose result was not used, and for renewals of the cache.
type UsageAdded struct {
	Purpose Purpose `json:"purpose"`
	// Calls counts them.
	Calls int   `json:"calls"`
	Usage Usage `json:"usage"`
}

// TypeUsageAdded names [UsageAdded].
const TypeUsageAdded Type = "usage.added"

func (*UsageAdded) Type() Type { return TypeUsageAdded }

var _ = declare[*UsageAdded](nil)

// Delta is streamed text. It is published for watchers and never stored.
type Delta struct {
	// SessionID is the session whose model writes.
	SessionID string `json:"session_id"`
	// Attempt names one model call. The message event that follows replaces its deltas.
	Attempt string `json:"attempt"`
	// After is the seq of the session's last event when the call began.
	After uint64 `json:"after,omitzero"`
	// Text is the next piece of the reply.
	Text string `json:"text,omitzero"`
	// Reasoning is the model's thinking, as opposed to its reply.
	Reasoning string `json:"reasoning,omitzero"`
	// Continues means that some of the attempt came before. Otherwise this delta holds it from its start.
	Continues bool `json:"continues,omitzero"`
	// Withdrawn means that the attempt failed, and its deltas are void.
	Withdrawn bool `json:"withdrawn,omitzero"`
}
