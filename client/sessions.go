package client

import (
	"context"
	"net/http"
	"net/url"

	"harness-node/events"
)

func sessionPath(id, rest string) string { return "/session/" + url.PathEscape(id) + rest }

// Create makes an idle session.
func (c *Client) Create(ctx context.Context, s NewSession) (events.Session, error) {
	return call[events.Session](ctx, c, http.MethodPost, "/session", s)
}

// Submit makes a session and sets its goal.
func (c *Client) Submit(ctx context.Context, s Submission) (Submitted, error) {
	return call[Submitted](ctx, c, http.MethodPost, "/goal", s)
}

// Session reads a session.
func (c *Client) Session(ctx context.Context, id string) (events.Session, error) {
	return call[events.Session](ctx, c, http.MethodGet, sessionPath(id, ""), nil)
}

// Delete stops a session and removes its journal, objects and managed workspace.
func (c *Client) Delete(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, sessionPath(id, ""))
}

// Messages returns the history that the model sees or, with all, also what was folded.
func (c *Client) Messages(ctx context.Context, id string, all bool) ([]events.Message, error) {
	path := sessionPath(id, "/message")
	if all {
		path += "?all=true"
	}
	return call[[]events.Message](ctx, c, http.MethodGet, path, nil)
}

// Prompt stores input for the model, and returns without waiting for the turn.
func (c *Client) Prompt(ctx context.Context, id string, p Prompt) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/prompt_async"), p)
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

// ResumeGoal continues a paused goal. Limits that are not zero replace the old ones.
func (c *Client) ResumeGoal(ctx context.Context, id string, limits events.Limits) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/goal/resume"), limits)
}

// ClearGoal removes the goal and stops the work on it.
func (c *Client) ClearGoal(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, sessionPath(id, "/goal"))
}

// Abort stops the model call or tool at once, ends the turn and pauses the goal.
func (c *Client) Abort(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodPost, sessionPath(id, "/abort"))
}

// Signal ends the session's wait for a name, now or when that wait starts.
func (c *Client) Signal(ctx context.Context, id string, s Signal) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, sessionPath(id, "/signal"), s)
}

// Decide approves or denies the tool call that an approval stands for.
func (c *Client) Decide(ctx context.Context, approvalID string, d Decision) (Accepted, error) {
	return call[Accepted](ctx, c, http.MethodPost, "/approval/"+url.PathEscape(approvalID), d)
}

// Wait returns once until is reached, however long that takes; give ctx a
// deadline to bound it. Like Follow, it rides out a restart of the node.
func (c *Client) Wait(ctx context.Context, id string, until Until) (Standing, error) {
	path := sessionPath(id, "/wait?until="+url.QueryEscape(string(until)))
	var link reconnector
	// The first request is answered at once, which shows that there is a node to wait for.
	for timeout := "&timeout_s=0"; ; timeout = "" {
		standing, err := call[Standing](ctx, c, http.MethodGet, path+timeout, nil)
		switch {
		case err != nil:
			if err := link.pause(ctx, err); err != nil {
				return standing, err
			}
		case until.Reached(standing):
			return standing, nil
		default:
			link.connected()
		}
	}
}

// Fork makes a new session from a step of another.
func (c *Client) Fork(ctx context.Context, id string, f Fork) (events.Session, error) {
	return call[events.Session](ctx, c, http.MethodPost, sessionPath(id, "/fork"), f)
}
