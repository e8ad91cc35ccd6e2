package commands

import (
	"context"
	"net/http"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
)

// sessionRows make, read and remove sessions.
func sessionRows(n *node.Node) []Command {
	return []Command{{
		Name: "submit", Summary: "Queue a goal, in a session of its own", Role: Submitter,
		Route: post("/goal", http.StatusAccepted, "submit"), Bus: Bus{Subject: "goals.submit"},
		Handler: bodyOnly(n.Sessions.Submit),
	}, {
		Name: "create", Summary: "Create an idle session", Role: Submitter,
		Route:   post("/session", http.StatusCreated, "createSession"),
		Handler: onNode(n.Sessions.Create),
	}, {
		Name: "list", Summary: "List sessions", Role: Viewer,
		Route: get("/session", "listSessions"),
		Handler: paged(func(ctx context.Context, r listSessions) (request.Page[events.Session], error) {
			return n.Sessions.List(ctx, r.filter(r.Limit), r.After)
		}),
	}, {
		Name: "get", Summary: "Read a session", Role: Viewer,
		Route:   get("/session/{id}", "getSession"),
		Handler: Call(func(ctx context.Context, r toSession) (*events.Session, error) { return n.Sessions.Get(ctx, r.ID) }),
	}, {
		Name: "delete", Summary: "Stop a session and remove all of its data", Role: Submitter,
		Route:   del("/session/{id}", "deleteSession"),
		Handler: action(n.Sessions.Delete),
	}, {
		Name: "messages", Summary: "Read the history", Role: Viewer,
		Route: get("/session/{id}/message", "listMessages"),
		Handler: Call(func(ctx context.Context, r listMessages) ([]events.Message, error) {
			return n.Sessions.Messages(ctx, r.ID, r.All)
		}),
	}, {
		Name: "wait", Summary: "Wait for the session or its goal", Role: Viewer,
		Route: get("/session/{id}/wait", "wait"), Span: Watching,
		Handler: Call(func(ctx context.Context, r wait) (*client.Standing, error) {
			timeout, err := r.timeout()
			if err != nil {
				return nil, err
			}
			return n.Sessions.Wait(ctx, r.ID, r.Until, timeout)
		}),
	}, {
		Name: "approvals", Summary: "List the tool calls that wait for a decision", Role: Viewer,
		Route: get("/approval", "listApprovals"),
		Handler: paged(func(ctx context.Context, r listApprovals) (request.Page[events.Approval], error) {
			return n.Sessions.Approvals(ctx, client.Filter{Labels: r.Labels, Parent: r.Parent, Batch: r.Batch, Prefix: r.Prefix, Limit: r.Limit}, r.After)
		}),
	}}
}

// paging is part of each request for a list.
type paging struct {
	Limit int    `json:"limit,omitzero" query:"limit" doc:"The size of a page"`
	After string `json:"after,omitzero" query:"after" doc:"Where the page starts; the Link header of the one before supplies it"`
}

// sessionFilter is part of each request about a set of sessions.
type sessionFilter struct {
	Statuses []events.Status   `json:"status,omitempty" query:"status" doc:"Only sessions with one of these statuses"`
	Causes   []events.Cause    `json:"cause,omitempty" query:"cause" doc:"Only sessions with one of these causes"`
	Search   string            `json:"search,omitzero" query:"search" doc:"Only sessions that match every word: a label as NAME=VALUE, the start of an ID, or text"`
	Labels   map[string]string `json:"labels,omitempty" query:"label" doc:"Only sessions with all of these labels, each NAME=VALUE"`
	Parent   string            `json:"parent,omitzero" query:"parent" doc:"Only the sub-goals of this session"`
	Batch    string            `json:"batch,omitzero" query:"batch" doc:"Only the sessions of this batch, with their sub-goals"`
	Prefix   string            `json:"prefix,omitzero" query:"prefix" doc:"Only sessions whose ID starts so"`
}

func (r sessionFilter) filter(limit int) client.Filter {
	return client.Filter{Statuses: r.Statuses, Causes: r.Causes, Search: r.Search, Labels: r.Labels, Parent: r.Parent, Batch: r.Batch, Prefix: r.Prefix, Limit: limit}
}

type listSessions struct {
	sessionFilter
	paging
}

// listApprovals has the filters of listSessions, but HTTP does not offer them.
type listApprovals struct {
	Statuses []events.Status   `json:"status,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Parent   string            `json:"parent,omitzero"`
	Batch    string            `json:"batch,omitzero"`
	Prefix   string            `json:"prefix,omitzero"`
	paging
}

type listMessages struct {
	toSession
	All bool `json:"all,omitzero" query:"all" doc:"Add the messages that were folded"`
}

type wait struct {
	toSession
	Until    client.Until `json:"until,omitzero" query:"until" doc:"idle (the default) or goal-done"`
	TimeoutS *float64     `json:"timeout_s,omitzero" query:"timeout_s" doc:"Seconds after which to answer anyway"`
}

const (
	// defaultWait is below the idle timeout of common proxies.
	defaultWait = 30 * time.Second
	// maxSeconds keeps a time.Duration from overflowing.
	maxSeconds = 1e9
)

func (r wait) timeout() (time.Duration, error) {
	switch {
	case r.TimeoutS == nil:
		return defaultWait, nil
	case *r.TimeoutS >= 0:
		return time.Duration(min(*r.TimeoutS, maxSeconds) * float64(time.Second)), nil
	}
	return 0, request.Invalid("timeout_s: must be a number of seconds") // it is negative, or NaN
}
