package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unique"

	"harness-node/events"
)

// indexCache is this node's copy of the index. It has one row for each session, with just
// enough to filter, order and mark sessions.
//
// Each partition's stream feeds it in order, and this node's own writes and CatchUp feed it ahead
// of the stream. The same value can so arrive twice, or after a newer one, and the higher
// revision always wins. A bundle gives a session its row until it has an entry of its own.
type indexCache struct {
	mu  sync.RWMutex
	all map[key]row
	// marks are those that have changed since takeMarks.
	marks map[key]Mark
	holds map[key]hold
	// recentLabels lets rows with the same labels share one string.
	recentLabels map[string]string
	// seen is how far each partition's tail has come.
	seen []Revision
	// loading holds the partitions not yet read to their end. When there are none, loaded is closed.
	loading map[int]bool
	loaded  chan struct{}
	// bundles are those not known to be unpacked, among all up to lastBundle.
	bundles       map[Position]struct{}
	lastBundle    Position
	bundlesLoaded chan struct{}
}

type row struct {
	// created is in microseconds since 1970.
	created    int64
	revision   Revision
	attributes unique.Handle[attributes]
	// cost and tokens are those of the session's own calls.
	cost   float64
	tokens int
	// labels is the labelTerms, joined. Each goal of a batch may have its own, which as attributes would take ten times the room.
	labels string
	// bundle is the one in which the session was packed, if it was.
	bundle Position
}

// attributes are what many sessions have in common, and so are kept once.
// A row with no status is a removal that the tail has not come to yet.
type attributes struct {
	status                       events.Status
	cause                        events.Cause
	parent, batch, pin, lastNode string
	// outdated says that the entry is from a version that kept less of the Summary in it.
	outdated    bool
	costUnknown bool
	// packed says that the row is from a bundle. Its revision is then the member's since.
	packed bool
}

// labelTerms spells each label so that it can occur within no other.
func labelTerms(labels map[string]string) (terms []string) {
	for name, value := range labels {
		terms = append(terms, "\n"+strconv.Quote(name)+strconv.Quote(value))
	}
	slices.Sort(terms)
	return terms
}

const maxRecentLabels = 1000

func (c *indexCache) shareLabels(labels map[string]string) string {
	joined := strings.Join(labelTerms(labels), "")
	if shared, has := c.recentLabels[joined]; has {
		return shared
	}
	if len(c.recentLabels) == maxRecentLabels {
		clear(c.recentLabels)
	}
	c.recentLabels[joined] = joined
	return joined
}

func newIndexCache(partitions int) *indexCache {
	c := &indexCache{
		all: map[key]row{}, marks: map[key]Mark{}, holds: map[key]hold{}, recentLabels: map[string]string{},
		seen: make([]Revision, partitions), loading: map[int]bool{bundlesPart: true}, loaded: make(chan struct{}),
		bundles: map[Position]struct{}{}, bundlesLoaded: make(chan struct{}),
	}
	for n := range partitions {
		c.loading[n] = true
	}
	return c
}

// applyAhead takes a value that this node has stored or read, unless the stream has already
// come past it. A late one could otherwise bring back a session that has been removed
// since.
func (c *indexCache) applyAhead(s session, v indexValue, revision Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if revision > c.seen[s.number] {
		c.set(s, v, revision)
	}
}

// applyFromStream takes the next value of a partition's stream. Only here is the row of a
// removed session dropped: until the stream gets this far, that row keeps older values
// from being applied.
func (c *indexCache) applyFromStream(s session, v indexValue, revision Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen[s.number] = revision
	c.set(s, v, revision)
	if found := c.all[s.key]; !v.isEntry() && found.revision == revision && !found.attributes.Value().packed {
		delete(c.all, s.key)
	}
}

// forget drops a row, unless it has changed since that revision.
func (c *indexCache) forget(s session, revision Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all[s.key].revision == revision {
		c.set(s, indexValue{}, revision+1)
		delete(c.all, s.key)
	}
}

func (c *indexCache) revisions(wanted func(key) bool) map[key]Revision {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found := map[key]Revision{}
	for k, row := range c.all {
		if wanted(k) {
			found[k] = row.revision
		}
	}
	return found
}

func (c *indexCache) seenIn(partition int) Revision {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.seen[partition]
}

func (c *indexCache) set(s session, v indexValue, revision Revision) {
	old, known := c.all[s.key]
	if known && old.revision >= revision && !old.isUnpackedBy(v) {
		return
	}
	cost := *cmp.Or(v.CostUSD, new(0.0))
	of := attributes{
		status: v.Status, cause: cmp.Or(v.Cause, events.Cause(v.Status)), parent: v.Parent, batch: v.Ticket.Batch, pin: v.Pin,
		lastNode: v.Ticket.LastNode, outdated: v.Tokens == nil, costUnknown: v.CostUnknown,
	}
	c.all[s.key] = row{v.CreatedAt.UnixMicro(), revision, unique.Make(of), cost, *cmp.Or(v.Tokens, new(0)), c.shareLabels(v.Labels), old.bundle}
	c.marks[s.key] = Mark{s.key.String(), revision, v.Owner, v.WakeAt, v.Pin, v.Status, cost, v.Ticket}
	if delete(c.holds, s.key); v.isHold() {
		c.holds[s.key] = hold{s, revision, v.HeldUntil}
	}
}

func (c *indexCache) setSummary(k key, now Summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, known := c.all[k]
	if !known {
		return
	}
	if t := found.attributes.Value(); t.status != "" {
		t.status, t.cause, t.costUnknown = now.Status, now.Cause, now.CostUnknown
		found.attributes, found.cost, found.tokens = unique.Make(t), now.CostUSD, now.Tokens
		c.all[k] = found
	}
}

func (c *indexCache) loadedPartition(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.loading[n] {
		return
	}
	if n == bundlesPart {
		close(c.bundlesLoaded)
	}
	if delete(c.loading, n); len(c.loading) == 0 {
		close(c.loaded)
	}
}

// await returns once the whole index has been read.
func (c *indexCache) await(ctx context.Context) error { return awaitClosed(ctx, c.loaded) }

func (c *indexCache) takeMarks() (marks []Mark, loaded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if marks = slices.Collect(maps.Values(c.marks)); len(marks) > 0 {
		c.marks = map[key]Mark{} // a map that has been large stays so
	}
	return marks, len(c.loading) == 0
}

func (c *indexCache) listed(k key) bool { return c.attributesOf(k).status != "" }

// attributesOf is zero for a session that has no row.
func (c *indexCache) attributesOf(k key) (of attributes) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if found, known := c.all[k]; known {
		of = found.attributes.Value()
	}
	return of
}

func (c *indexCache) mayBeHeld(s session) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, held := c.holds[s.key]
	return held || c.loading[s.number]
}

func (c *indexCache) allHolds() []hold {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.holds))
}

// newest returns the first limit rows, in list order, that the filter accepts.
func (c *indexCache) newest(limit int, f *filter) (best []listPosition) {
	c.visit(f, func(p listPosition, _ *attributes, _ row) {
		if len(best) < limit || p.compare(best[limit-1]) < 0 {
			i, _ := slices.BinarySearchFunc(best, p, listPosition.compare)
			best = slices.Insert(best, i, p)
			best = best[:min(len(best), limit)]
		}
	})
	return best
}
