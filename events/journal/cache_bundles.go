package journal

import (
	"context"
	"slices"
	"time"
	"unique"
)

// bundlesPart stands for the bundles among the partitions that are loading.
const bundlesPart = -1

// addBundle gives each member a row, unless the index has a newer one. Every source gives the
// bundles in order, so one that is not past the last has been added before.
func (c *indexCache) addBundle(b *bundle) error {
	values := make([]indexValue, len(b.members))
	for i, m := range b.members {
		var err error
		if values[i], _, err = decodeIndexValue(message{data: withoutSession(m.value)}, nil); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.at <= c.lastBundle {
		return nil
	}
	c.lastBundle, c.bundles[b.at] = b.at, struct{}{}
	for i, m := range b.members {
		found := c.all[m.key]
		if found.revision <= m.since && found.created != values[i].CreatedAt.UnixMicro() {
			delete(c.all, m.key)
			c.set(m.session, values[i], m.since)
			found = c.all[m.key]
			of := found.attributes.Value()
			of.packed = true
			found.attributes = unique.Make(of)
		}
		found.bundle = b.at
		c.all[m.key] = found
	}
	return nil
}

// isUnpackedBy reports whether v is the entry of this packed session. It goes by the time
// of creation, since an index that has been rebuilt counts its revisions afresh.
func (r row) isUnpackedBy(v indexValue) bool {
	return r.created == v.CreatedAt.UnixMicro() && r.attributes.Value().packed
}

// dropBundle leaves the rows, which the entries of the unpacked sessions replace.
func (c *indexCache) dropBundle(at Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.bundles, at)
}

func (c *indexCache) hasBundle(at Position) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, has := c.bundles[at]
	return has
}

func (c *indexCache) bundlesSeen() Position {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.lastBundle
}

// bundleOf is the bundle that may still hold a session, or zero. It waits for the bundles to load.
func (c *indexCache) bundleOf(ctx context.Context, k key) (Position, error) {
	if err := awaitClosed(ctx, c.bundlesLoaded); err != nil {
		return 0, err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	at := c.all[k].bundle
	if _, has := c.bundles[at]; !has {
		return 0, nil
	}
	return at, nil
}

func awaitClosed(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	default:
	}
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryFor):
		return ErrUnavailable
	}
}

// byBundle groups the indexes of places by the bundle that each row is from. Those from none are under zero.
func (c *indexCache) byBundle(places []listPosition) map[Position][]int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	groups := map[Position][]int{}
	for i, p := range places {
		var at Position
		if found, known := c.all[p.key]; known && found.attributes.Value().packed {
			at = found.bundle
		}
		groups[at] = append(groups[at], i)
	}
	return groups
}

// admit gives the members whose IDs are free, each with its since. The others get ErrFenced.
func (c *indexCache) admit(group []*packing) (members []member) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, p := range group {
		found, known := c.all[p.key]
		_, held := c.holds[p.key]
		if held || known && found.attributes.Value().status != "" || slices.ContainsFunc(members, func(m member) bool { return m.key == p.key }) {
			p.err = ErrFenced
			continue
		}
		p.err, p.since = nil, max(c.seen[p.number], found.revision)
		members = append(members, p.member)
	}
	return members
}
