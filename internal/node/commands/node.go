package commands

import (
	"cmp"
	"context"

	"harness-node/client"
	"harness-node/internal/node"
)

// nodeRows report on the node, and on all sessions together.
func nodeRows(n *node.Node) []Command {
	return []Command{{
		Name: "health", Summary: "Say whether the node is ready for work", Role: Anyone,
		Route: get("/health", "health"), Bus: Bus{AbsentBecause: "any node might answer; $SRV.PING asks each of them"},
		Handler: Report(n.Health),
	}, {
		Name: "live", Summary: "Say whether the node is running, and needs no restart", Role: Anyone,
		Route: get("/live", "live"), Bus: Bus{AbsentBecause: "any node might answer; $SRV.PING asks each of them"},
		Handler: Report(n.Live),
	}, {
		Name: "stats", Summary: "Count sessions by status, and add up their cost", Role: Viewer,
		Route: get("/stats", "stats"),
		Handler: Call(func(ctx context.Context, r sessionFilter) (client.Stats, error) {
			return n.Sessions.Totals(ctx, r.filter(0))
		}),
	}, {
		Name: "nodes", Summary: "List the running nodes", Role: Viewer,
		Route:   get("/node", "listNodes"),
		Handler: Call(func(_ context.Context, r listNodes) ([]client.Node, error) { return n.Nodes(r.Down), nil }),
	}, {
		Name: "models", Summary: "List the configured models", Role: Viewer,
		Route:   get("/model", "listModels"),
		Handler: Report(n.Models.List),
	}, {
		Name: "follow", Summary: "Follow events", Role: Viewer,
		Route: get("/event", "follow"), Bus: Bus{AbsentBecause: "events are published on subjects of their own"}, Span: Watching,
		Handler: stream(func(ctx context.Context, r follow) (Events, error) {
			wanted := r.stream()
			feed, err := n.Feeds.Follow(ctx, wanted)
			return Events{feed, wanted.StoredOnly, r.Notes}, err
		}),
	}}
}

type listNodes struct {
	Down bool `json:"down,omitzero" query:"down" doc:"Add the nodes that have fallen silent in the last day"`
}

type follow struct {
	Session     string   `json:"session,omitzero" query:"session" doc:"The one session to follow; without it, all"`
	From        string   `json:"from,omitzero" query:"from" doc:"The id of the last event seen, or \"now\"; Last-Event-ID overrides it"`
	Types       []string `json:"type,omitempty" query:"type" doc:"Only events of these types; goal.* stands for all that start so"`
	Live        bool     `json:"live,omitzero" query:"live" doc:"Add streamed text, as events named delta"`
	Notes       bool     `json:"notes,omitzero" query:"notes" doc:"Add a field named notes, with the event in words for people"`
	Follow      *bool    `json:"follow,omitzero" query:"follow" doc:"If false, end at the last stored event"`
	LastEventID string   `json:"-" header:"Last-Event-ID"`
}

func (r follow) stream() client.Stream {
	return client.Stream{
		Session: r.Session,
		// A browser reconnects to the URL that it began with, so the header is the newer of the two.
		From:       cmp.Or(r.LastEventID, r.From),
		Types:      r.Types,
		Live:       r.Live,
		StoredOnly: r.Follow != nil && !*r.Follow,
	}
}
