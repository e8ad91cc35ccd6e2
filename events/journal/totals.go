package journal

import (
	"context"

	"harness-node/events"
)

// Summary is the part of a session that changes as it works, and by which it is filtered and counted.
type Summary struct {
	Status events.Status
	Cause  events.Cause
	// The rest is of the session's own model calls.
	CostUSD     float64
	CostUnknown bool
	Tokens      int
}

// SummaryOf gives a session's Summary.
func SummaryOf(s *events.Session) Summary {
	return Summary{s.Status(), events.CauseOf(s), s.OwnUsage.CostUSD, s.OwnUsage.Unpriced(), s.OwnUsage.Total()}
}

// Totals sums up a set of sessions.
type Totals struct {
	// ByStatus counts them all, and Roots those that are no sub-goals.
	ByStatus, Roots map[events.Status]int
	ByCause         map[events.Cause]int
	// CostUSD and Tokens add up each session's own model calls. CostUnknown says that some had no price.
	CostUSD     float64
	Tokens      int
	CostUnknown bool
}

// Totals sums up the sessions that match. It waits for the index to load.
func (j *Journal) Totals(ctx context.Context, q Query) (Totals, error) {
	all, err := j.totalsBy(ctx, q, func(*attributes) string { return "" })
	return all[""], err
}

// TotalsByBatch is Totals for each batch.
func (j *Journal) TotalsByBatch(ctx context.Context) (map[string]Totals, error) {
	all, err := j.totalsBy(ctx, Query{}, func(of *attributes) string { return of.batch })
	delete(all, "")
	return all, err
}

func (j *Journal) totalsBy(ctx context.Context, q Query, group func(*attributes) string) (map[string]Totals, error) {
	f, err := j.filterFor(ctx, q)
	if err != nil {
		return nil, err
	}
	all := map[string]Totals{}
	j.indexCache.visit(f, func(_ listPosition, of *attributes, r row) {
		t, begun := all[group(of)]
		if !begun {
			t = Totals{ByStatus: map[events.Status]int{}, Roots: map[events.Status]int{}, ByCause: map[events.Cause]int{}}
		}
		t.ByStatus[of.status]++
		t.ByCause[f.causeOf(of)]++
		if of.parent == "" {
			t.Roots[of.status]++
		}
		t.CostUSD, t.Tokens, t.CostUnknown = t.CostUSD+r.cost, t.Tokens+r.tokens, t.CostUnknown || of.costUnknown
		all[group(of)] = t
	})
	return all, nil
}

// Outdated lists the sessions whose entries an earlier version wrote, and which totals do not count in full.
func (j *Journal) Outdated(ctx context.Context) (ids []string, err error) {
	f, err := j.filterFor(ctx, Query{})
	if err != nil {
		return nil, err
	}
	j.indexCache.visit(f, func(p listPosition, of *attributes, _ row) {
		if of.outdated {
			ids = append(ids, p.key.String())
		}
	})
	return ids, nil
}
