package client

import (
	"context"
	"net/http"
	"net/url"

	"harness-node/events"
)

func sessionPath(id, rest string) string { return "/session/" + url.PathEscape(id) + rest }

// NewSession describes a session to create. With neither Workdir nor Repo it
// gets an empty managed workspace.
type NewSession struct {
	// Model is "provider/model". Empty means the configured one.
	Model string `json:"model,omitzero"`
	// Workdir is a folder on the node, to work in directly.
	Workdir string `json:"workdir,omitzero"`
	// Repo is a git repository, to clone into a managed workspace.
	Repo string `json:"repo,omitzero"`
	// Labels are your own names and values, by which lists can be filtered.
	Labels map[string]string `json:"labels,omitempty"`
}

// Create makes an idle session.
func (c *Client) Create(ctx context.Context, s NewSession) (events.Session, error) {
	return call[events.Session](ctx, c, http.MethodPost, "/session", s)
}

// Submission is a goal, and the session to create for it.
type Submission struct {
	// ID makes the submission safe to repeat: the same ID gives the same session.
	// With different terms, it is refused.
	ID string `json:"id,omitzero"`
	events.Goal
	NewSession
	// Ref is the branch, tag or commit of Repo to start from. Empty means its default branch.
	Ref string `json:"ref,omitzero" help:"start from this branch, tag or commit of the repository, by its <name>"`
	// Setup is a shell command that prepares the workspace, in the sandbox, before the baseline is taken.
	Setup string `json:"setup,omitzero" help:"shell <command> that prepares the workspace; what it does is no part of the changes"`
	// Push is a new branch of Repo. When the goal is achieved, the node commits the changes on top of Ref and pushes them there.
	Push string `json:"push,omitzero" help:"when the goal is achieved, push its changes to this new <branch>"`
	// Priority puts the goal before those with a lower one. The default is 0.
	Priority int `json:"priority,omitzero" help:"start before goals with a lower priority than <N> (default 0)"`
	// After are the IDs of goals that must be achieved first. This one gets their
	// results and, in the same repository, starts from their files.
	After []string `json:"after,omitempty" help:"<id> of a goal that has to be achieved first; repeat it for more"`
}

// Submitted answers a Submission.
type Submitted struct {
	// SessionID is the session that pursues the goal.
	SessionID string `json:"session_id"`
	// Created is false if the ID had been submitted before, and so nothing changed.
	Created bool `json:"created"`
}

// Submit queues a goal in a new session, which starts as soon as there is room.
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
