package events

import "cmp"

// Place says where a session's files are.
type Place struct {
	// Workdir is the operator's folder. Empty means a managed workspace.
	Workdir string `json:"workdir,omitzero"`
	// Repo is what a managed workspace was cloned from.
	Repo string `json:"repo,omitzero"`
	// Pin is the name of the only node that has the files. Empty means any node.
	Pin string `json:"pin,omitzero"`
	// Base is the checkpoint of a managed workspace before any work; patches are against it.
	Base string `json:"base,omitzero"`
}

// SessionCreated opens a journal. It fixes the system prompt and the tools, so
// that requests stay byte-stable across restarts and nodes.
type SessionCreated struct {
	// Format is the version of the stored format.
	Format int `json:"format"`
	// Model does the work, and is named as "provider/model".
	Model string `json:"model"`
	Place
	// Labels are the submitter's own names and values.
	Labels map[string]string `json:"labels,omitempty"`
	System Text              `json:"system"`
	Tools  []ToolSpec        `json:"tools"`
	// Effort is the reasoning effort; empty leaves it to the provider.
	Effort string `json:"reasoning_effort,omitzero"`
	// Project holds the values of the workspace's own configuration file.
	Project Settings `json:"project,omitzero"`
	Lineage Lineage  `json:"lineage,omitzero"`

	Payer
	// GoalID is the "id" that the session was submitted with.
	GoalID string `json:"goal_id,omitzero"`
	// Priority puts the session's work before that with a lower one.
	Priority int `json:"priority,omitzero"`
	// After are the sessions whose goals must be achieved before this one starts.
	After []string `json:"after,omitempty"`
	// Ref is the branch, tag or commit of Repo that was asked for.
	Ref string `json:"ref,omitzero"`
	// SetupCommand prepares the workspace before any work.
	SetupCommand string `json:"setup,omitzero"`
	// Push is the branch that gets the changes when a goal is achieved.
	Push string `json:"push,omitzero"`
	// TermsDigest identifies the request that made the session, so that its ID cannot be used for another.
	TermsDigest string `json:"terms_digest,omitzero"`
	// Submission, if set, means that System and Tools are yet to come, with SessionPrepared.
	Submission *Submission `json:"submission,omitzero"`
}

// TypeSessionCreated names [SessionCreated].
const TypeSessionCreated Type = "session.created"

func (*SessionCreated) Type() Type { return TypeSessionCreated }

var _ = declare(func(e *SessionCreated, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Session created", Detail: joinSet(", ", e.Model, cmp.Or(e.Repo, e.Workdir)), Minor: true}}
})

// SessionRecovered follows an unclean stop of the session's last owner.
type SessionRecovered struct{}

// TypeSessionRecovered names [SessionRecovered].
const TypeSessionRecovered Type = "session.recovered"

func (*SessionRecovered) Type() Type { return TypeSessionRecovered }

var _ = declare(func(_ *SessionRecovered, in Event) []Note {
	notes := []Note{{Kind: NoteRetry, Title: "Recovered", Detail: "after an unclean stop"}}
	if in.Node != "" {
		notes = append(notes, Note{Kind: NoteInfo, Title: "Now on", Detail: in.Node.Name(), Minor: true})
	}
	return notes
})

// SessionReleased gives up a session that still has work, with no call under way.
type SessionReleased struct{}

// TypeSessionReleased names [SessionReleased].
const TypeSessionReleased Type = "session.released"

func (*SessionReleased) Type() Type { return TypeSessionReleased }

var _ = declare[*SessionReleased](nil)

// SessionClaimed takes up a session that was released or queued.
type SessionClaimed struct{}

// TypeSessionClaimed names [SessionClaimed].
const TypeSessionClaimed Type = "session.claimed"

func (*SessionClaimed) Type() Type { return TypeSessionClaimed }

var _ = declare[*SessionClaimed](nil)

// SessionForked ends the part of a journal that was copied from another
// session. Whatever was under way there is closed, and its goal is paused.
type SessionForked struct {
	// From is the session that was copied.
	From string `json:"from"`
	// Model, if set, replaces the session's model.
	Model string `json:"model,omitzero"`
	// Place is where the fork's own files are.
	Place Place `json:"place"`
	// Baseline, if set, is the checkpoint that holds the goal's baseline in the fork of a workdir.
	Baseline *string `json:"baseline,omitzero"`
	// Submitter is the named token that made the fork, and so owns it.
	Submitter string `json:"submitter,omitzero"`
	// TermsDigest identifies the request that made the fork.
	TermsDigest string `json:"terms_digest,omitzero"`
}

// TypeSessionForked names [SessionForked].
const TypeSessionForked Type = "session.forked"

func (*SessionForked) Type() Type { return TypeSessionForked }

var _ = declare(func(e *SessionForked, _ Event) []Note {
	notes := []Note{{Kind: NoteGoal, Title: "Forked", Detail: "from " + e.From, Session: e.From}}
	if e.Model != "" {
		notes = append(notes, Note{Kind: NoteInfo, Title: "Now with", Detail: e.Model, Minor: true})
	}
	return notes
})

// ModelChanged gives the session another model, from its next call on.
type ModelChanged struct {
	// Model is named as "provider/model".
	Model string `json:"model"`
}

// TypeModelChanged names [ModelChanged].
const TypeModelChanged Type = "model.changed"

func (*ModelChanged) Type() Type { return TypeModelChanged }

var _ = declare(func(e *ModelChanged, _ Event) []Note {
	return []Note{{Kind: NoteGoal, Title: "Model changed", Detail: "to " + e.Model}}
})

// StopRequested is the operator's request to end the turn and pause the goal.
type StopRequested struct {
	// Gentle lets a running tool finish, keeps background jobs, and pauses sub-goals.
	Gentle bool `json:"gentle,omitzero"`
	// WithParent says that the request was made of the session's parent, which passed it on.
	WithParent bool `json:"with_parent,omitzero"`
}

// TypeStopRequested names [StopRequested].
const TypeStopRequested Type = "stop.requested"

func (*StopRequested) Type() Type { return TypeStopRequested }

var _ = declare(func(e *StopRequested, _ Event) []Note {
	if e.Gentle {
		return []Note{{Kind: NoteInfo, Title: "Pause requested", Minor: true}}
	}
	return []Note{{Kind: NoteInfo, Title: "Abort requested", Minor: true}}
})

// StopDecided is the runtime's own decision to end the work in hand, as at a limit or after
// a permanent error. The TurnEnd and the GoalPaused that carry it out repeat its cause.
type StopDecided struct {
	// Reason, if set, is the one for which an active goal will pause.
	Reason PauseReason `json:"pause_reason,omitzero"`
	// Detail gives the cause in words.
	Detail string `json:"detail"`
}

// TypeStopDecided names [StopDecided].
const TypeStopDecided Type = "stop.decided"

func (*StopDecided) Type() Type { return TypeStopDecided }

var _ = declare[*StopDecided](nil)
