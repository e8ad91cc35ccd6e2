package events

import "github.com/go-json-experiment/json/jsontext"

// Result is what a session's work came to.
type Result struct {
	// Text is the agent's final report.
	Text string `json:"text"`
	// JSON is the value that fits the goal's output schema, if it has one.
	JSON jsontext.Value `json:"json,omitzero"`
	// Branch and Commit say where the changes were pushed, if they were.
	Branch string `json:"branch,omitzero"`
	Commit string `json:"commit,omitzero"`
}

// Changes sums up how a workspace differs from its baseline. The runtime computes it from the files.
type Changes struct {
	// Files counts files, and Added and Removed count lines.
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// List holds the first MaxListedChanges files, with check files before the others.
	List []FileChange `json:"list,omitempty"`
}

// MaxListedChanges bounds Changes.List. The session's diff has every file.
const MaxListedChanges = 50

// FileChange is one file that differs from the baseline.
type FileChange struct {
	// Path starts at the workspace's root.
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
	// Added counts new lines.
	Added int `json:"added,omitzero"`
	// Removed counts lines that are gone.
	Removed int `json:"removed,omitzero"`
	// Check marks a check file: one that decides what the goal's check tests.
	Check bool `json:"check,omitzero"`
}

// ChangeKind says what became of a file.
type ChangeKind string

// The kinds of change.
const (
	FileAdded    ChangeKind = "added"
	FileModified ChangeKind = "modified"
	FileDeleted  ChangeKind = "deleted"
)
