package workspace

import (
	"iter"
	"maps"
)

// index answers what a step asks of a whole tree, without going through it.
type index struct {
	bytes   int64
	entries int
	// below has the paths in each folder, apart from those of a layer that is shared.
	below map[name]map[name]struct{}
	// lacking are the paths that a later scan may be able to save, though they have not changed.
	// tooLarge counts those that are left out for want of room.
	lacking  map[name]struct{}
	tooLarge int
}

// chunkIndex has a place for each of a tree's chunks, and how often the tree names that place.
// It names no other, since a pack that no checkpoint needs may be gone.
type chunkIndex map[digest]chunkUse

type chunkUse struct {
	*chunk
	uses int
}

// index is made when it is first needed, as is chunks. After that, apply keeps both current.
func (c *checkpoint) index() *index {
	c.indexing.Lock()
	defer c.indexing.Unlock()
	if c.paths == nil {
		c.paths = &index{lacking: map[name]struct{}{}}
		if c.under != nil {
			*c.paths = *c.under.index()
			c.paths.lacking = maps.Clone(c.paths.lacking)
		}
		c.paths.below = map[name]map[name]struct{}{}
		for p, e := range c.files {
			c.paths.replace(p, c.under.at(p), e)
		}
	}
	return c.paths
}

func (c *checkpoint) chunks() chunkIndex {
	c.indexing.Lock()
	defer c.indexing.Unlock()
	if c.content == nil {
		c.content = make(chunkIndex, len(c.files))
		for _, e := range c.files {
			c.content.count(e, 1)
		}
	}
	return c.content
}

// chunk returns where the content with a digest is stored, or nil. A session that
// has loaded a layer has all of its packs, also once it has removed their files.
func (c *checkpoint) chunk(sum digest) *chunk {
	if found := c.chunks()[sum].chunk; found != nil || c.under == nil {
		return found
	}
	return c.under.chunk(sum)
}

// apply is the only way to change the files of a checkpoint that is in use.
func (c *checkpoint) apply(changes tree) {
	for p, e := range changes {
		if c.paths != nil {
			c.paths.replace(p, c.at(p), e)
		}
		if c.content != nil {
			c.content.count(e, 1)
			c.content.count(c.files[p], -1)
		}
		if e.isZero() && c.under.at(p).isZero() {
			delete(c.files, p)
		} else {
			c.files[p] = e
		}
	}
}

func (x *index) replace(p name, old, now entry) {
	x.bytes += now.size() - old.size()
	if !old.isZero() {
		x.entries--
	}
	if !now.isZero() {
		x.entries++
	}
	if old.tooLarge() {
		x.tooLarge--
	}
	if now.tooLarge() {
		x.tooLarge++
	}
	if delete(x.lacking, p); now.tooLarge() || now.Omitted == omitUnreadable {
		x.lacking[p] = struct{}{}
	}
	switch folder := p.parent(); {
	case now.isZero():
		if delete(x.below[folder], p); len(x.below[folder]) == 0 {
			delete(x.below, folder)
		}
	case x.below[folder] == nil:
		x.below[folder] = map[name]struct{}{p: {}}
	default:
		x.below[folder][p] = struct{}{}
	}
}

func (x chunkIndex) count(e entry, by int) {
	for _, c := range e.Chunks {
		use, known := x[c.Sum]
		if known && *use.chunk != *c {
			continue
		}
		if use.uses += by; use.uses > 0 {
			x[c.Sum] = chunkUse{c, use.uses}
		} else {
			delete(x, c.Sum)
		}
	}
}

// children yields the paths in a folder.
func (c *checkpoint) children(folder name) iter.Seq[name] {
	return func(yield func(name) bool) {
		for p := range c.index().below[folder] {
			if !yield(p) {
				return
			}
		}
		if c.under == nil {
			return
		}
		for p := range c.under.children(folder) {
			if _, own := c.files[p]; !own && !yield(p) {
				return
			}
		}
	}
}

// exceedsLimits reports whether the checkpoint lacks files for want of room.
func (c *checkpoint) exceedsLimits() bool { return c.index().tooLarge > 0 }
