package node

import (
	"context"
	"errors"
	"slices"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
)

// Page is a part of a list. Next, unless it is empty, is where the rest starts.
type Page[Item any] struct {
	Items []Item `json:"items"`
	Next  string `json:"next,omitzero"`
}

// Sessions returns a page of the sessions that match, the newest first.
func (n *Node) Sessions(ctx context.Context, f client.Filter, after string) (page Page[events.Session], err error) {
	query, err := queryOf(f, after)
	if err != nil {
		return page, err
	}
	listed, err := n.journal.List(ctx, query)
	if errors.Is(err, journal.ErrBadCursor) {
		return page, invalid("after: %v", err)
	} else if err != nil {
		return page, err
	}
	sessions := make([]events.Session, len(listed.Entries))
	for i, entry := range listed.Entries {
		sessions[i] = entry.Session
	}
	n.sessions.Overlay(ctx, sessions)
	for i := range sessions {
		n.locate(&sessions[i])
	}
	// The index trails the sessions, so some may have moved on from the status that found them.
	movedOn := func(s events.Session) bool { return len(f.Statuses) > 0 && !slices.Contains(f.Statuses, s.Status()) }
	return Page[events.Session]{slices.DeleteFunc(sessions, movedOn), listed.Next}, nil
}

func queryOf(f client.Filter, after string) (q journal.Query, err error) {
	for _, status := range f.Statuses {
		if !slices.Contains(events.Statuses(), status) {
			return q, invalid("status: must be one of %v, not %.40q", events.Statuses(), status)
		}
	}
	if f.Limit < 0 {
		return q, invalid("limit: must not be negative")
	}
	if f.Parent != "" && !events.ValidSessionID(f.Parent) {
		return q, invalid("parent: must be a whole session ID")
	}
	if f.Prefix != "" && !strings.HasPrefix(f.Prefix, "s") {
		f.Prefix = "ses_" + f.Prefix
	}
	q = journal.Query{Statuses: f.Statuses, Labels: f.Labels, Parent: f.Parent, IDPrefix: f.Prefix, Cursor: after, Limit: f.Limit}
	return q, checkLabels(f.Labels)
}

// each visits every session that matches, up to the first error.
func (n *Node) each(ctx context.Context, f client.Filter, visit func(events.Session) error) error {
	f.Limit = journal.MaxLimit
	for after := ""; ; {
		page, err := n.Sessions(ctx, f, after)
		for _, session := range page.Items {
			if err := visit(session); err != nil {
				return err
			}
		}
		if after = page.Next; after == "" {
			return err
		}
	}
}

// Approvals returns a page of the tool calls that wait for a decision.
func (n *Node) Approvals(ctx context.Context, f client.Filter, after string) (Page[events.Approval], error) {
	f.Statuses = []events.Status{events.StatusApproval}
	sessions, err := n.Sessions(ctx, f, after)
	page := Page[events.Approval]{Next: sessions.Next}
	for _, session := range sessions.Items {
		page.Items = append(page.Items, *session.Approval)
	}
	return page, err
}

// Stats counts the sessions by status, as the index has them.
func (n *Node) Stats(ctx context.Context) (client.Stats, error) {
	counts, err := n.journal.Counts(ctx)
	stats := client.Stats{ByStatus: map[events.Status]int{}}
	for _, status := range events.Statuses() {
		stats.ByStatus[status] = counts[status]
		stats.Sessions += counts[status]
	}
	return stats, err
}
