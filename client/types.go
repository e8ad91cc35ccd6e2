package client

import "harness-node/events"

// Health says that a node is ready for work.
type Health struct {
	Version string `json:"version"`
	// Node is the node's lasting name.
	Node string `json:"node"`
}

// NewSession describes a session to create. With neither Workdir nor Repo it
// gets an empty managed workspace.
type NewSession struct {
	// Model is "provider/model". Empty means the configured one.
	Model string `json:"model,omitzero"`
	// Workdir is a folder on the node, to work in directly.
	Workdir string `json:"workdir,omitzero"`
	// Repo is a git repository, to clone into a managed workspace.
	Repo   string            `json:"repo,omitzero"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Submission is a goal, and the session to create for it.
type Submission struct {
	// ID makes the submission safe to repeat: the same ID gives the same session.
	ID string `json:"id,omitzero"`
	events.Goal
	NewSession
}

// Submitted answers a Submission.
type Submitted struct {
	SessionID string `json:"session_id"`
	// Created is false if the ID had been submitted before, and so nothing changed.
	Created bool `json:"created"`
}

// Prompt is input for the model.
type Prompt struct {
	// Parts are text and images.
	Parts []events.Part `json:"parts"`
	// Model, if set, is the session's model from this prompt on.
	Model string `json:"model,omitzero"`
	// Delivery says when a busy session takes the prompt. Empty means at its next step.
	Delivery events.Delivery `json:"delivery,omitzero"`
}

// Text returns a prompt that is only text.
func Text(text string) Prompt { return Prompt{Parts: []events.Part{events.TextPart(text)}} }

// Accepted says that a command is stored.
type Accepted struct {
	// Seq is the event that the command caused, or zero if it changed nothing.
	Seq uint64 `json:"seq"`
	// Status is the session's, after the command.
	Status events.Status `json:"status"`
	// Repeated means that the idempotency key had been seen, and Seq is the first answer.
	Repeated bool `json:"repeated,omitzero"`
}

// Compact asks for an idle session's history to be folded.
type Compact struct {
	// KeepTurns is how many whole turns stay, at least 1. Nil means the configured number.
	KeepTurns *int `json:"keep_turns,omitzero"`
	// Model, if set, writes the summary.
	Model string `json:"model,omitzero"`
}

// Signal ends a session's wait for Name, now or when that wait starts.
type Signal struct {
	Name string `json:"name"`
	// Text is shown to the model.
	Text string `json:"text,omitzero"`
}

// Decision answers an approval.
type Decision struct {
	// Decision is events.DecisionApproved or events.DecisionDenied.
	Decision events.Decision `json:"decision"`
	// Note is shown to the model.
	Note string `json:"note,omitzero"`
}

// Until is what a wait waits for.
type Until string

// The ends of a wait.
const (
	// UntilIdle waits until the session has nothing to do.
	UntilIdle Until = "idle"
	// UntilGoalDone waits until the goal is achieved, paused or cleared.
	UntilGoalDone Until = "goal-done"
)

// Reached reports whether the wait is over for a session that stands so.
func (u Until) Reached(s Standing) bool {
	if u == UntilGoalDone {
		return s.Goal == nil || !s.Goal.Active
	}
	return s.State == events.StateIdle
}

// Standing is where a session stands when a wait ends.
type Standing struct {
	State events.State       `json:"state"`
	Goal  *events.GoalStatus `json:"goal,omitzero"`
}

// Filter selects sessions. A session has to match every field that is set.
type Filter struct {
	// Statuses are alternatives.
	Statuses []events.Status `json:"status,omitempty"`
	// Labels must all be present, with these values.
	Labels map[string]string `json:"labels,omitempty"`
	// Parent selects the sub-goals of one session.
	Parent string `json:"parent,omitzero"`
	// Prefix is the start of an ID, with or without "ses_".
	Prefix string `json:"prefix,omitzero"`
	// Limit is the size of a page. Zero means the node's default.
	Limit int `json:"limit,omitzero"`
}

// Stats counts sessions.
type Stats struct {
	Sessions int `json:"sessions"`
	// ByStatus has an entry for every status.
	ByStatus map[events.Status]int `json:"by_status"`
}

// Node is one running node.
type Node struct {
	// Name lasts across restarts, and ID does not.
	Name    string        `json:"name"`
	ID      events.NodeID `json:"id"`
	Version string        `json:"version"`
	// Sessions counts those at work on the node, and Capacity is its max_active_sessions.
	Sessions int  `json:"sessions"`
	Capacity int  `json:"capacity"`
	Draining bool `json:"draining"`
}

// Model is what a node knows of a configured model.
type Model struct {
	Name string `json:"name"`
	// Roles are the configuration keys that name the model.
	Roles []string `json:"roles"`
	// Window is zero if unknown. WindowSource is "config", "provider", "table" or "unknown".
	Window       int    `json:"window"`
	WindowSource string `json:"window_source"`
	// CompactsAt is the size above which a context is folded, or zero if only an overflow does that.
	CompactsAt int  `json:"compacts_at"`
	Priced     bool `json:"priced"`
	// Error says why the model cannot be used, if it cannot.
	Error string `json:"error,omitzero"`
}

// Fork asks for a new session that starts from a step of another.
type Fork struct {
	// Seq is the last event to copy. Zero means all.
	Seq uint64 `json:"seq,omitzero"`
	// Model, if set, replaces the session's model.
	Model string `json:"model,omitzero"`
	// Goal, if set, is pursued at once.
	Goal *events.Goal `json:"goal,omitzero"`
}

// Imported says what an import did, by session ID.
type Imported struct {
	Sessions []string `json:"sessions"`
	// Skipped were there already, and are unchanged.
	Skipped []string `json:"skipped"`
}

// Verify asks for journals to be replayed and checked.
type Verify struct {
	// SessionID is the one session to check. Empty means all.
	SessionID string `json:"session_id,omitzero"`
}

// Verified answers a Verify.
type Verified struct {
	// Sessions counts those that were checked.
	Sessions int      `json:"sessions"`
	Damaged  []Damage `json:"damaged"`
}

// Damage is what is wrong with one session's journal.
type Damage struct {
	SessionID string `json:"session_id"`
	Error     string `json:"error"`
}
