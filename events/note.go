package events

import (
	"slices"
	"strings"
	"time"
)

// Note is one line of a transcript: an event in words for people. Notes are
// never stored, and their wording may change, so programs should read the event.
// Any of the text may come from a model or a tool, and has to be escaped.
type Note struct {
	Kind   NoteKind `json:"kind"`
	Title  string   `json:"title"`
	Detail string   `json:"detail,omitzero"`
	// Until ends the line, as "until" and the time in the reader's own zone.
	Until time.Time `json:"until,omitzero"`
	// Session is the ID of another session that Detail mentions, for a link.
	Session string `json:"session,omitzero"`
	// Output is a longer text that belongs to the line, such as what a check printed.
	Output string `json:"output,omitzero"`
	// Call is a tool call that the reader has to see exactly.
	Call *ToolCall `json:"call,omitzero"`
	// Minor marks a line that a short transcript leaves out, as the command line's does.
	Minor bool `json:"minor,omitzero"`
}

// NoteKind lets a reader choose a colour and a symbol for a note.
type NoteKind string

// The kinds of note.
const (
	NoteInfo       NoteKind = "info"
	NoteGoal       NoteKind = "goal"
	NoteCheck      NoteKind = "check"
	NoteSuccess    NoteKind = "success"
	NoteFailure    NoteKind = "failure"
	NoteWarning    NoteKind = "warning"
	NotePause      NoteKind = "pause"
	NoteRetry      NoteKind = "retry"
	NoteWait       NoteKind = "wait"
	NoteQuestion   NoteKind = "question"
	NoteInput      NoteKind = "input"
	NoteCompaction NoteKind = "compaction"
)

// Notes says what happened, in words for people. Messages, queued prompts and
// bookkeeping have no notes. An event from a later version is shown by its type.
func (e Event) Notes() []Note {
	if unknown, ok := e.Body.(*Unknown); ok {
		return []Note{{Kind: NoteInfo, Title: string(unknown.Name), Minor: true}}
	}
	if notes := declarations[e.Body.Type()].notes; notes != nil {
		return notes(e)
	}
	return nil
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
