package events

import (
	"fmt"
	"time"

	"harness-node/internal/util/words"
)

// Payer says whose shared limits a session works under, beside those of its own goal.
// A sub-goal has the payer of its parent.
type Payer struct {
	// Batch is the ID of the session's batch, if it has one.
	Batch string `json:"batch,omitzero"`
	// Submitter is the named token that owns the session and pays for it, if one does.
	Submitter string `json:"submitter,omitzero"`
}

// Submission is what a submitted session has yet to be made from. Until
// [SessionPrepared], it has neither files, a system prompt nor tools.
type Submission struct {
	// Goal is in force from the start. GoalSet repeats it when a node first takes the session up.
	Goal Goal `json:"goal"`
	// DefaultModel says that no model was asked for, so that the project's own may replace the session's.
	DefaultModel bool `json:"default_model,omitzero"`
}

// Ticket is what the backlog has to know of a session with work to do.
type Ticket struct {
	Payer
	Priority int `json:"priority,omitzero"`
	// Since is when the work arrived.
	Since time.Time `json:"since,omitzero"`
	// Workdir is the folder that the session's goal needs for itself.
	Workdir string   `json:"workdir,omitzero"`
	After   []string `json:"after,omitempty"`
	// Queued says that the session goes on as soon as it is given a place.
	Queued bool `json:"queued,omitzero"`
	// Begun says that the work has had a place before.
	Begun bool `json:"begun,omitzero"`
	// Stalled says that it only waits to try a model call again.
	Stalled bool `json:"stalled,omitzero"`
	// Clones says that it begins by fetching a repository.
	Clones    bool      `json:"clones,omitzero"`
	Suspicion Suspicion `json:"suspicion,omitzero"`
	// LastNode is the name of the node on which it last worked, and which has its files and caches.
	LastNode string `json:"last_node,omitzero"`
}

// Suspicion is how far a session is suspected of bringing its node down. It is empty for most.
type Suspicion string

// The degrees of suspicion.
const (
	Suspect      Suspicion = "suspect"
	PrimeSuspect Suspicion = "prime_suspect"
)

// SessionQueued says that the session's work waits for a place. [SessionClaimed] ends that.
type SessionQueued struct{}

// TypeSessionQueued names [SessionQueued].
const TypeSessionQueued Type = "session.queued"

func (*SessionQueued) Type() Type { return TypeSessionQueued }

var _ = declare(func(*SessionQueued, Event) []Note {
	return []Note{{Kind: NoteWait, Title: "Queued", Minor: true}}
})

// SessionPrepared completes the [SessionCreated] of a submission, once its workspace is made.
type SessionPrepared struct {
	// Model does the work.
	Model string `json:"model"`
	// Base is the checkpoint of a managed workspace before any work.
	Base string `json:"base,omitzero"`
	// System is the system prompt.
	System  Text       `json:"system"`
	Tools   []ToolSpec `json:"tools"`
	Project Settings   `json:"project,omitzero"`
	// Checkout says which commit the files came from.
	Checkout Checkout `json:"checkout,omitzero"`
	// Briefing holds the results of the goals that this one comes after.
	Briefing string `json:"briefing,omitzero"`
}

// TypeSessionPrepared names [SessionPrepared].
const TypeSessionPrepared Type = "session.prepared"

func (*SessionPrepared) Type() Type { return TypeSessionPrepared }

var _ = declare[*SessionPrepared](nil)

// SessionStalled says that the workspace could not be made, or its changes not pushed, for a cause that may pass.
type SessionStalled struct {
	// Push says that it was the push which failed.
	Push bool `json:"push,omitzero"`
	// Error says why the attempt failed.
	Error string `json:"error"`
	// Attempt counts the failures in a row.
	Attempt int `json:"attempt"`
	// RetryAt is when the next one is due.
	RetryAt time.Time `json:"retry_at"`
}

// TypeSessionStalled names [SessionStalled].
const TypeSessionStalled Type = "session.stalled"

func (*SessionStalled) Type() Type { return TypeSessionStalled }

var _ = declare(func(e *SessionStalled, in Event) []Note {
	detail := fmt.Sprintf("attempt %d failed, trying again in %s\n%s", e.Attempt, words.Span(e.RetryAt.Sub(in.Time)), e.Error)
	if e.Push {
		return []Note{{Kind: NoteRetry, Title: "Not pushed yet", Detail: detail}}
	}
	return []Note{{Kind: NoteRetry, Title: "No workspace yet", Detail: detail}}
})
