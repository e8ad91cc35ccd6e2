package journal

import (
	"context"
	"slices"
	"strings"

	"harness-node/events"
)

// Query selects sessions. A session must match every filter that is set.
type Query struct {
	// Statuses and Causes each match any of them, and Labels all of them.
	Statuses      []events.Status
	Causes        []events.Cause
	Labels        map[string]string
	Parent, Batch string
	// IDPrefix is the start of a session ID, "ses_" included.
	IDPrefix string
	// Text holds the words of a search.
	Text string
	// Down, if set, reports whether the node of that name is down.
	Down func(node string) bool
	// Cursor is the Next of the page before.
	Cursor string
	// Limit defaults to DefaultLimit, and is cut to MaxLimit.
	Limit int
}

// filter is a Query made ready for one pass over the rows.
type filter struct {
	Query
	after *listPosition
	// labels are labelTerms.
	labels []string
	// found has the sessions that a search has found, and is nil without one.
	found map[key]bool
	// down has the answers of Down so far.
	down map[string]bool
}

// filterFor waits for the index to load, freshens it, and carries out the query's search.
func (j *Journal) filterFor(ctx context.Context, q Query) (f *filter, err error) {
	f = &filter{Query: q, labels: labelTerms(q.Labels), down: map[string]bool{}}
	if f.after, err = parseListPosition(q.Cursor); err != nil {
		return nil, err
	}
	if err := j.indexCache.await(ctx); err != nil {
		return nil, err
	}
	j.Freshen(ctx)
	return f, j.search(ctx, f)
}

func (f *filter) accepts(p listPosition, t *attributes, labels string) bool {
	return t.status != "" && (f.after == nil || p.compare(*f.after) > 0) &&
		(len(f.Statuses) == 0 || slices.Contains(f.Statuses, t.status)) &&
		(len(f.Causes) == 0 || slices.Contains(f.Causes, f.causeOf(t))) &&
		(f.Parent == "" || f.Parent == t.parent) && (f.Batch == "" || f.Batch == t.batch) &&
		!slices.ContainsFunc(f.labels, func(label string) bool { return !strings.Contains(labels, label) }) &&
		(f.IDPrefix == "" || strings.HasPrefix(p.key.String(), f.IDPrefix)) &&
		(f.found == nil || f.found[p.key])
}

// causeOf adds the one cause that no entry can hold: that the session's node is down now.
func (f *filter) causeOf(t *attributes) events.Cause {
	if t.pin == "" || f.Down == nil || !t.status.NeedsNode() {
		return t.cause
	}
	down, asked := f.down[t.pin]
	if !asked {
		down = f.Down(t.pin)
		f.down[t.pin] = down
	}
	if down {
		return events.CauseNodeDown
	}
	return t.cause
}

// visit calls each for every row that the filter accepts, with the cache locked.
func (c *indexCache) visit(f *filter, each func(listPosition, *attributes, row)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var of attributes
	for k, row := range c.all {
		p := listPosition{row.created, k, row.revision}
		if of = row.attributes.Value(); f.accepts(p, &of, row.labels) {
			each(p, &of, row)
		}
	}
}
