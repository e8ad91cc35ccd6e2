package client

import (
	"context"
	"net/http"
	"net/url"

	"harness-node/events"
)

// Accepted says that a command is stored.
type Accepted struct {
	// Seq is the event that the command caused, or zero if it changed nothing.
	Seq uint64 `json:"seq"`
	// Status is the session's, after the command.
	Status events.Status `json:"status"`
	// Repeated means that the idempotency key had been seen, and Seq is the first answer.
	Repeated bool `json:"repeated,omitzero"`
	// Held names the spent cap that keeps the session's prompts from the model, until it is raised or the goal is cleared.
	Held string `json:"held,omitzero"`
	// Awaits answers a signal that did not match: it names the one for which the session still waits.
	Awaits string `json:"awaits,omitzero"`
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

// Prompt stores input for the model, and returns without waiting for the turn.
func (c *Client) Prompt(ctx context.Context, id string, p Prompt) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/prompt_async"), p)
}

// SetModel has another model make the session's next call. Unlike a prompt, it starts no work.
func (c *Client) SetModel(ctx context.Context, id string, change events.ModelChanged) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/model"), change)
}

// Compact asks for an idle session's history to be folded.
type Compact struct {
	// KeepTurns is how many whole turns stay, at least 1. Nil means the configured number.
	KeepTurns *int `json:"keep_turns,omitzero"`
	// Model, if set, writes the summary.
	Model string `json:"model,omitzero"`
}

// Compact folds an idle session's history, and returns when that is done.
func (c *Client) Compact(ctx context.Context, id string, how Compact) (events.Compaction, error) {
	return call[events.Compaction](ctx, c, http.MethodPost, sessionPath(id, "/compact"), how)
}

// SetGoal sets a goal or, over an unfinished one, updates the fields that are not zero and resumes it.
func (c *Client) SetGoal(ctx context.Context, id string, goal events.Goal) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/goal"), goal)
}

// PauseGoal pauses the goal once the running tool, if any, has finished.
func (c *Client) PauseGoal(ctx context.Context, id string) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/goal/pause"), nil)
}

// Resume asks for a paused goal to go on.
type Resume struct {
	events.Limits
	// RaiseOnly applies a limit only where the goal has a lower one, and leaves a goal that has ended alone.
	RaiseOnly bool `json:"raise_only,omitzero"`
}

// Resume continues a paused goal.
func (c *Client) Resume(ctx context.Context, id string, r Resume) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/goal/resume"), r)
}

// ResumeGoal continues a paused goal. Limits that are not zero replace the old ones.
func (c *Client) ResumeGoal(ctx context.Context, id string, limits events.Limits) (Accepted, error) {
	return c.Resume(ctx, id, Resume{Limits: limits})
}

// ClearGoal removes the goal and stops the work on it.
func (c *Client) ClearGoal(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, sessionPath(id, "/goal"))
}

// Abort stops the model call or tool at once, ends the turn and pauses the goal.
func (c *Client) Abort(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodPost, sessionPath(id, "/abort"))
}

// Signal ends a session's wait for Name, now or when that wait starts.
type Signal struct {
	Name string `json:"name"`
	// Text is shown to the model.
	Text string `json:"text,omitzero"`
}

// Signal ends the session's wait for a name, now or when that wait starts.
func (c *Client) Signal(ctx context.Context, id string, s Signal) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/signal"), s)
}

// Decision answers an approval.
type Decision struct {
	// Decision is events.DecisionApproved or events.DecisionDenied.
	Decision events.Decision `json:"decision"`
	// Note is shown to the model.
	Note string `json:"note,omitzero"`
}

// Decide approves or denies the tool call that an approval stands for.
func (c *Client) Decide(ctx context.Context, approvalID string, d Decision) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, "/approval/"+url.PathEscape(approvalID), d)
}
