package journal

import (
	"context"

	"harness-node/events"
)

// Totals sums up a set of sessions.
type Totals struct {
	// ByStatus counts them all, and Roots those that are no sub-goals.
	ByStatus, Roots map[events.Status]int
	// CostUSD is the sum of what each session's own model calls cost.
	CostUSD float64
}

func (t *Totals) add(of attributes, cost float64) {
	if t.ByStatus == nil {
		t.ByStatus, t.Roots = map[events.Status]int{}, map[events.Status]int{}
	}
	t.ByStatus[of.status]++
	if of.parent == "" {
		t.Roots[of.status]++
	}
	t.CostUSD += cost
}

// Totals sums up the sessions that match, from memory. It waits for the index to load.
func (j *Journal) Totals(ctx context.Context, q Query) (totals Totals, err error) {
	err = j.visitRows(ctx, q, func(_ key, of attributes, cost float64) { totals.add(of, cost) })
	return totals, err
}

// TotalsByBatch is Totals for each batch.
func (j *Journal) TotalsByBatch(ctx context.Context) (map[string]Totals, error) {
	all := map[string]Totals{}
	err := j.visitRows(ctx, Query{}, func(_ key, of attributes, cost float64) {
		if of.batch != "" {
			totals := all[of.batch]
			totals.add(of, cost)
			all[of.batch] = totals
		}
	})
	return all, err
}

// Outdated lists the sessions whose entries an earlier version wrote, and which add no cost to a total.
func (j *Journal) Outdated(ctx context.Context) (ids []string, err error) {
	err = j.visitRows(ctx, Query{}, func(k key, of attributes, _ float64) {
		if of.outdated {
			ids = append(ids, k.String())
		}
	})
	return ids, err
}

func (j *Journal) visitRows(ctx context.Context, q Query, visit func(k key, of attributes, cost float64)) error {
	accept, err := q.filter()
	if err != nil {
		return err
	}
	c := j.indexCache
	if err := c.await(ctx); err != nil {
		return err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for k, row := range c.all {
		if of := row.attributes.Value(); of.status != "" && accept(listPosition{row.created, k, row.revision}, of) {
			visit(k, of, row.cost)
		}
	}
	return nil
}
