// Package batches keeps sets of goals that share limits. A batch is a row in a table. Its goals are
// sessions that name it, and all that it shows of them is summed up from the index.
package batches

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"harness-node/actors/budget"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
	"harness-node/internal/refusal"
)

// Record is what is stored of a batch.
type Record struct {
	CreatedAt time.Time `json:"created_at"`
	// Submitter owns the batch, and pays for all its goals, whoever added them.
	Submitter string `json:"submitter,omitzero"`
	client.BatchLimits
	Labels map[string]string `json:"labels,omitempty"`
	Paused bool              `json:"paused,omitzero"`
	// Deleting says that its sessions are being removed. Any node finishes that after a crash.
	Deleting bool `json:"deleting,omitzero"`
}

// account names the batch's row in the ledger. A later batch with the same ID gets another.
func (r *Record) account(id string) string {
	return "batch/" + id + "/" + r.CreatedAt.Format(time.RFC3339Nano)
}

// Service carries out the commands on batches. It is safe for concurrent use.
type Service struct {
	Records *journal.Table[Record]
	// Spending is the Ledger's table.
	Spending *journal.Table[budget.Row]
	Ledger   *budget.Ledger
	// Sessions is needed by every method but Limits, so it may be set later than the others.
	Sessions *sessions.Service
}

// Limits gives the limits of a payer's batch. One that this node does not know allows nothing,
// since the news of it may still be on its way.
func (s *Service) Limits(payer events.Payer) []budget.Limit {
	id := payer.Batch
	if id == "" {
		return nil
	}
	closed := func(why string) *events.Waiting {
		return &events.Waiting{For: events.WaitBatch, Detail: "batch " + id + why}
	}
	record := s.Records.Get(id)
	if record == nil {
		return []budget.Limit{{Closed: closed(" does not exist")}}
	}
	limit := budget.Limit{Name: record.account(id), Title: "batch " + id, MaxUSD: record.MaxCostUSD, MaxRunning: record.MaxConcurrent}
	if record.Deleting {
		limit.Closed = closed(" is being deleted")
	} else if record.Paused {
		limit.Closed = closed(" is paused")
	}
	return []budget.Limit{limit}
}

func noBatch(id string) error { return refusal.New(refusal.NotFound, "no batch %.80q", id) }

// load reads a record from the store, so that it shows what was done through any node.
func (s *Service) load(ctx context.Context, id string) (*Record, error) {
	if checkID(id) != nil {
		return nil, noBatch(id)
	}
	record, err := s.Records.Load(ctx, id)
	if record == nil {
		return nil, cmp.Or(err, noBatch(id))
	}
	return record, err
}

// Get reads a batch.
func (s *Service) Get(ctx context.Context, id string) (client.Batch, error) {
	record, err := s.load(ctx, id)
	if err != nil {
		return client.Batch{}, err
	}
	s.Sessions.Store.Freshen(ctx)
	batch := s.describe(id, record)
	totals, err := s.Sessions.Store.Totals(ctx, journal.Query{Batch: id})
	return withTotals(batch, totals), err
}

// Status is that of Get. It goes over the index only for a batch that seems done, and so can be asked often.
func (s *Service) Status(ctx context.Context, id string) (client.BatchStatus, error) {
	if record := s.Records.Get(id); record != nil {
		if status := s.describe(id, record).Status; status != client.BatchDone {
			return status, nil
		}
	}
	batch, err := s.Get(ctx, id)
	return batch.Status, err
}

// List returns a page of the batches, the newest first. A page's cursor is the ID of the last batch before it.
func (s *Service) List(ctx context.Context, limit int, after string) (page request.Page[client.Batch], err error) {
	if limit < 0 {
		return page, request.Invalid("limit: must not be negative")
	}
	records := s.Records.Fresh(ctx)
	s.Sessions.Store.Freshen(ctx)
	ids := slices.SortedFunc(maps.Keys(records), func(a, b string) int {
		return cmp.Or(records[b].CreatedAt.Compare(records[a].CreatedAt), cmp.Compare(a, b))
	})
	if after != "" && records[after] == nil {
		return page, request.Invalid("after: there is no batch %.80q", after)
	}
	ids = ids[slices.Index(ids, after)+1:]
	if limit = min(cmp.Or(limit, journal.DefaultLimit), journal.MaxLimit); len(ids) > limit {
		ids, page.Next = ids[:limit], ids[limit-1]
	}
	for _, id := range ids {
		page.Items = append(page.Items, s.describe(id, records[id]))
	}
	totals, err := s.Sessions.Store.TotalsByBatch(ctx)
	for i, batch := range page.Items {
		page.Items[i] = withTotals(batch, totals[batch.ID])
	}
	return page, err
}

// describe comes before withTotals, so that the totals of a batch which has ended are its last.
func (s *Service) describe(id string, record *Record) client.Batch {
	batch := client.Batch{ID: id, CreatedAt: record.CreatedAt, Status: client.BatchRunning, BatchLimits: record.BatchLimits, Labels: record.Labels, Submitter: record.Submitter}
	activity, closed := s.Sessions.Supervisor.Activity(id), s.closed(id)
	switch {
	case activity.Unfinished == 0:
		batch.Status = client.BatchDone
	case closed != nil && (closed.For == events.WaitBatch || activity.AtWork == 0):
		batch.Status, batch.Reason = client.BatchPaused, closed.Detail
	case activity.Blocked == activity.Unfinished:
		batch.Status, batch.Reason = client.BatchPaused, "the goals that are left come after goals that are paused"
	}
	return batch
}

func (s *Service) closed(id string) *events.Waiting {
	return s.Ledger.Allowance(s.Limits(events.Payer{Batch: id})).Closed
}

func withTotals(batch client.Batch, totals journal.Totals) client.Batch {
	batch.CostUSD, batch.CostUnknown, batch.ByStatus = totals.CostUSD, totals.CostUnknown, map[events.Status]int{}
	for _, status := range events.Statuses() {
		batch.ByStatus[status] = totals.Roots[status]
		// The backlog may not have heard of these yet, as while the index loads.
		if batch.Status == client.BatchDone && status.Unfinished() && totals.ByStatus[status] > 0 {
			batch.Status = client.BatchRunning
		}
	}
	return batch
}
