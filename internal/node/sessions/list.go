package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
)

// maxSearchBytes bounds the text of a search.
const maxSearchBytes = 1000

// List returns a page of the sessions that match, the newest first.
func (s *Service) List(ctx context.Context, f client.Filter, after string) (page request.Page[events.Session], err error) {
	query, err := s.queryOf(f, after)
	if err != nil {
		return page, err
	}
	listed, err := s.Store.List(ctx, query)
	if errors.Is(err, journal.ErrBadCursor) {
		return page, request.Invalid("after: %v", err)
	} else if err != nil {
		return page, err
	}
	sessions := s.Supervisor.Overlay(ctx, listed.Entries)
	for i := range sessions {
		s.explain(&sessions[i])
		sessions[i].Class = sessions[i].Status() // an entry that an earlier version wrote has none
	}
	// The index trails the sessions, so some may have moved on from the status or the cause that found them.
	movedOn := func(found events.Session) bool {
		return len(f.Statuses) > 0 && !slices.Contains(f.Statuses, found.Status()) || len(f.Causes) > 0 && !slices.Contains(f.Causes, found.Cause)
	}
	return request.Page[events.Session]{Items: slices.DeleteFunc(sessions, movedOn), Next: listed.Next}, nil
}

var causes = func() (all []events.Cause) {
	for _, info := range events.Causes() {
		all = append(all, info.Cause)
	}
	return all
}()

func (s *Service) queryOf(f client.Filter, after string) (q journal.Query, err error) {
	for _, status := range f.Statuses {
		if !slices.Contains(events.Statuses(), status) {
			return q, request.Invalid("status: must be one of %v, not %.40q", events.Statuses(), status)
		}
	}
	for _, cause := range f.Causes {
		if !slices.Contains(causes, cause) {
			return q, request.Invalid("cause: must be one of %v, not %.40q", causes, cause)
		}
	}
	if f.Limit < 0 {
		return q, request.Invalid("limit: must not be negative")
	}
	if f.Parent != "" && !events.ValidSessionID(f.Parent) {
		return q, request.Invalid("parent: must be a whole session ID")
	}
	if f.Prefix != "" && !strings.HasPrefix(f.Prefix, "s") {
		f.Prefix = "ses_" + f.Prefix
	}
	q = journal.Query{
		Statuses: f.Statuses, Causes: f.Causes, Labels: f.Labels, Parent: f.Parent, Batch: f.Batch, IDPrefix: f.Prefix, Text: f.Search,
		Down: s.Cluster.Down, Cursor: after, Limit: f.Limit,
	}
	return q, cmp.Or(request.CheckLabels(f.Labels), request.CheckSize("search", len(f.Search), maxSearchBytes))
}

// Each visits every session that matches, up to the first error.
func (s *Service) Each(ctx context.Context, f client.Filter, visit func(events.Session) error) error {
	f.Limit = journal.MaxLimit
	for after := ""; ; {
		page, err := s.List(ctx, f, after)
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
func (s *Service) Approvals(ctx context.Context, f client.Filter, after string) (request.Page[events.Approval], error) {
	f.Statuses = []events.Status{events.StatusApproval}
	sessions, err := s.List(ctx, f, after)
	page := request.Page[events.Approval]{Next: sessions.Next}
	for _, session := range sessions.Items {
		page.Items = append(page.Items, *session.Approval)
	}
	return page, err
}

// Stats is Totals for all sessions.
func (s *Service) Stats(ctx context.Context) (client.Stats, error) {
	return s.Totals(ctx, client.Filter{})
}

// Totals counts the sessions that match by status and by cause, and adds up their spend, as the index has them.
func (s *Service) Totals(ctx context.Context, f client.Filter) (client.Stats, error) {
	query, err := s.queryOf(f, "")
	if err != nil {
		return client.Stats{}, err
	}
	totals, err := s.Store.Totals(ctx, query)
	stats := client.Stats{ByStatus: map[events.Status]int{}, ByCause: totals.ByCause, CostUSD: totals.CostUSD, CostUnknown: totals.CostUnknown, Tokens: totals.Tokens}
	for _, status := range events.Statuses() {
		stats.ByStatus[status] = totals.ByStatus[status]
		stats.Sessions += totals.ByStatus[status]
	}
	return stats, err
}

// EnsureIndexed gives a session an entry in the index if it has none. That lists it,
// and resumes it if it has work to do.
func (s *Service) EnsureIndexed(ctx context.Context, id string) error {
	_, _, err := s.Store.GetEntry(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return s.Supervisor.Reindex(ctx, id)
	}
	return err
}

// UpdateEntries writes anew the entries that an earlier version left, so that totals include them.
func (s *Service) UpdateEntries(ctx context.Context) error {
	ids, err := s.Store.Outdated(ctx)
	for _, id := range ids {
		entry, revision, failed := s.Store.GetEntry(ctx, id)
		if failed == nil && entry.Owner == "" { // else its owner, or whoever takes it over, will write it
			if failed = s.Supervisor.Refresh(ctx, &entry); failed == nil {
				_, failed = s.Store.PutEntry(ctx, entry, revision)
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !errors.Is(failed, journal.ErrFenced) && !s.Store.Gone(ctx, id) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}
