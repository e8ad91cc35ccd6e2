package journal

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"harness-node/events"
)

// rows is this node's picture of the index: enough to filter, order and mark sessions.
// It is fed in order by each partition's tail, and ahead of that by this node's own writes.
type rows struct {
	mu     sync.RWMutex
	all    map[key]row
	marks  map[key]Mark
	holds  map[key]hold
	counts map[events.Status]int
	// seen is how far each partition's tail has come.
	seen []Revision
	// loading holds the partitions not yet read to their end. When there are none, loaded is closed.
	loading map[int]bool
	loaded  chan struct{}
}

type row struct {
	// created is in microseconds since 1970.
	created  int64
	revision Revision
	traits   unique.Handle[traits]
}

// traits are what many sessions have in common, and so are kept once.
// A row with no status is a removal that the tail has not come to yet.
type traits struct {
	status events.Status
	parent string
	// labels is the labelTerms, joined.
	labels string
}

// labelTerms spells each label so that it can occur within no other.
func labelTerms(labels map[string]string) (terms []string) {
	for name, value := range labels {
		terms = append(terms, "\n"+strconv.Quote(name)+strconv.Quote(value))
	}
	slices.Sort(terms)
	return terms
}

func newRows(partitions int) *rows {
	r := &rows{
		all: map[key]row{}, marks: map[key]Mark{}, holds: map[key]hold{}, counts: map[events.Status]int{},
		seen: make([]Revision, partitions), loading: map[int]bool{}, loaded: make(chan struct{}),
	}
	for n := range partitions {
		r.loading[n] = true
	}
	return r
}

// wrote takes a line that this node has stored.
func (r *rows) wrote(s session, l line, revision Revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if revision > r.seen[s.number] {
		r.set(s, l, revision)
	}
}

// saw takes the next line of a partition's tail.
func (r *rows) saw(s session, l line, revision Revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[s.number] = revision
	r.set(s, l, revision)
	if !l.isEntry() && r.all[s.key].revision == revision {
		delete(r.all, s.key)
	}
}

// forget drops a row, unless it has changed since that revision.
func (r *rows) forget(s session, revision Revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all[s.key].revision == revision {
		r.set(s, line{}, revision+1)
		delete(r.all, s.key)
	}
}

func (r *rows) revisions(wanted func(key) bool) map[key]Revision {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found := map[key]Revision{}
	for k, row := range r.all {
		if wanted(k) {
			found[k] = row.revision
		}
	}
	return found
}

func (r *rows) set(s session, l line, revision Revision) {
	if old, known := r.all[s.key]; known {
		if old.revision >= revision {
			return
		}
		if status := old.traits.Value().status; status != "" {
			r.counts[status]--
		}
		delete(r.marks, s.key)
	}
	delete(r.holds, s.key)
	r.all[s.key] = row{l.CreatedAt.UnixMicro(), revision, unique.Make(traits{l.Status, l.Parent, strings.Join(labelTerms(l.Labels), "")})}
	switch {
	case l.isHold():
		r.holds[s.key] = hold{s, revision, l.HeldUntil}
	case l.isEntry():
		r.counts[l.Status]++
		if l.Owner != "" || !l.WakeAt.IsZero() {
			r.marks[s.key] = Mark{s.key.String(), revision, l.Owner, l.WakeAt, l.Pin}
		}
	}
}

func (r *rows) note(k key, status events.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.all[k]
	if !known {
		return
	}
	if t := found.traits.Value(); t.status != "" {
		r.counts[t.status]--
		r.counts[status]++
		t.status = status
		found.traits = unique.Make(t)
		r.all[k] = found
	}
}

func (r *rows) loadedPartition(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.loading[n] {
		return
	}
	if delete(r.loading, n); len(r.loading) == 0 {
		close(r.loaded)
	}
}

// await returns once the whole index has been read.
func (r *rows) await(ctx context.Context) error {
	select {
	case <-r.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return ErrUnavailable
	}
}

func (r *rows) due(now time.Time) iter.Seq[Mark] {
	return func(yield func(Mark) bool) {
		r.mu.RLock()
		defer r.mu.RUnlock()
		for _, mark := range r.marks {
			if (mark.Owner != "" || !mark.WakeAt.After(now)) && !yield(mark) {
				return
			}
		}
	}
}

func (r *rows) listed(k key) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found, known := r.all[k]
	return known && found.traits.Value().status != ""
}

func (r *rows) mayBeHeld(s session) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, held := r.holds[s.key]
	return held || r.loading[s.number]
}

func (r *rows) allHolds() []hold {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.holds))
}

func (r *rows) countByStatus() map[events.Status]int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	counts := map[events.Status]int{}
	for _, status := range events.Statuses() {
		counts[status] = r.counts[status]
	}
	return counts
}

// newest returns the first limit rows, in list order, that accept takes.
func (r *rows) newest(limit int, accept func(place, traits) bool) []place {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var best []place
	for k, candidate := range r.all {
		p := place{candidate.created, k, candidate.revision}
		if len(best) == limit && p.compare(best[limit-1]) > 0 {
			continue
		}
		if t := candidate.traits.Value(); t.status != "" && accept(p, t) {
			i, _ := slices.BinarySearchFunc(best, p, place.compare)
			best = slices.Insert(best, i, p)
			best = best[:min(len(best), limit)]
		}
	}
	return best
}
