package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// oldestLayers holds the oldest layer of each checkpoint that is in memory. That is most of a
// workspace, and the same for all the sessions of a base, so it is read and held only once.
type oldestLayers struct{ weakMap[checkpoint] }

func (o *oldestLayers) add(id digest, m manifest, maxBytes int64) *checkpoint {
	maps.DeleteFunc(m.Changes, func(_ name, e entry) bool { return e.isZero() })
	c := &checkpoint{layers: []layer{{id, m.Changes}}, files: m.Changes, cutEvenly: !m.ByContent, unsafe: m.Changes.check(maxBytes)}
	o.put(id, c)
	return c
}

// load reads a checkpoint. Its files are safe to write out, whoever stored it.
func (o *oldestLayers) load(ctx context.Context, b blobs, id string, maxBytes int64) (*checkpoint, error) {
	next, err := parseID(id)
	if err != nil {
		return nil, err
	} else if next == (digest{}) {
		return &checkpoint{files: tree{}}, nil
	}
	var later []layer
	oldest := o.find(next)
	for entries := 0; oldest == nil; {
		m, err := readManifest(ctx, b.objects, b.sessionID, next)
		if err != nil {
			return nil, err
		}
		if entries += len(m.Changes); len(later) == maxLayers || entries > 8*maxEntries {
			return nil, fmt.Errorf("%w: %s has too many layers", ErrDamaged, id)
		}
		if m.Over == (digest{}) {
			oldest = o.add(next, m, maxBytes)
		} else {
			later, next = append(later, layer{next, m.Changes}), m.Over
			oldest = o.find(next)
		}
	}
	c := &checkpoint{layers: slices.Clone(oldest.layers), under: oldest, files: tree{}, cutEvenly: oldest.cutEvenly}
	for _, l := range slices.Backward(later) {
		c.layers = append(c.layers, l)
		c.apply(l.changes)
	}
	if err = oldest.unsafe; len(later) > 0 {
		err = c.tree().check(maxBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s cannot be restored: %w", id, err)
	}
	return c, nil
}

// at returns what is at a path. A nil checkpoint holds nothing.
func (c *checkpoint) at(p name) entry {
	if c == nil {
		return entry{}
	} else if e, own := c.files[p]; own {
		return e
	}
	return c.under.at(p)
}

// tree returns a copy of all the files.
func (c *checkpoint) tree() tree {
	if c.under == nil || len(c.under.files) == 0 {
		return maps.Clone(c.files)
	}
	all := c.under.tree()
	all.apply(c.files)
	return all
}

// branch returns a copy that can be extended apart from c.
func (c *checkpoint) branch() *checkpoint {
	return &checkpoint{layers: slices.Clone(c.layers), under: c.under, files: maps.Clone(c.files), cutEvenly: c.cutEvenly}
}
