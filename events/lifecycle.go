package events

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
	Format int    `json:"format"`
	Model  string `json:"model"`
	Place
	Labels map[string]string `json:"labels,omitempty"`
	System Text              `json:"system"`
	Tools  []ToolSpec        `json:"tools"`
	// Effort is the reasoning effort; empty leaves it to the provider.
	Effort string `json:"reasoning_effort,omitzero"`
	// Project holds the values of the workspace's own configuration file.
	Project Settings `json:"project,omitzero"`
	Lineage Lineage  `json:"lineage,omitzero"`
}

// SessionRecovered follows an unclean stop of the session's last owner.
type SessionRecovered struct{}

// SessionReleased gives up a session that still has work, with no call under way.
type SessionReleased struct{}

// SessionClaimed takes up a released session.
type SessionClaimed struct{}

// SessionForked ends the part of a journal that was copied from another
// session. Whatever was under way there is closed, and its goal is paused.
type SessionForked struct {
	From string `json:"from"`
	// Model, if set, replaces the session's model.
	Model string `json:"model,omitzero"`
	// Place is where the fork's own files are.
	Place Place `json:"place"`
}

// StopRequested ends the turn and pauses the goal.
type StopRequested struct {
	// Gentle lets a running tool finish.
	Gentle bool `json:"gentle,omitzero"`
}
