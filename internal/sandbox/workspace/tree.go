package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// maxEntries bounds the files, folders and links of one workspace.
	maxEntries = 500_000
	// maxPath bounds a path or a link's target, in bytes.
	maxPath = 1024
)

// name is a path or a link's target. Unlike a JSON string, it may hold any bytes.
type name string

func (n name) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(n)), nil }

func (n *name) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(string(text))
	*n = name(s)
	return err
}

func (n name) parent() name { return name(path.Dir(string(n))) }

func (n name) child(base string) name {
	if n == "." {
		return name(base)
	}
	return n + "/" + name(base)
}

// kind says what stands at a path.
type kind string

const (
	kindNone   kind = ""
	kindFile   kind = "file"
	kindFolder kind = "folder"
	kindLink   kind = "link"
)

// omission says why something is not saved.
type omission string

const (
	omitSpecial    omission = "special"
	omitUnreadable omission = "unreadable"
	omitLongPath   omission = "long_path"
	omitOversized  omission = "oversized"
	omitOverflow   omission = "overflow"
)

// entry is what a checkpoint holds for one path. The zero entry is nothing.
type entry struct {
	Kind kind        `json:"kind,omitzero"`
	Mode fs.FileMode `json:"mode,omitzero"`
	// Modified is a file's time in Unix nanoseconds, which build tools go by.
	Modified int64    `json:"modified,omitzero"`
	Chunks   []*chunk `json:"chunks,omitempty"`
	Target   name     `json:"target,omitzero"`
	// Omitted says why what is at the path now was not saved. The other
	// fields then hold the last version that was, if any.
	Omitted omission `json:"omitted,omitzero"`
	// Stamp is when a file that was not saved last changed.
	Stamp int64 `json:"stamp,omitzero"`
}

func (e entry) isZero() bool { return e.Kind == kindNone && e.Omitted == "" }

func (e entry) size() (size int64) {
	for _, c := range e.Chunks {
		size += int64(c.Size)
	}
	return size
}

// sameContent ignores times, and where the bytes are stored.
func (e entry) sameContent(other entry) bool {
	return e.Kind == other.Kind && e.Mode == other.Mode && e.Target == other.Target &&
		slices.EqualFunc(e.Chunks, other.Chunks, func(a, b *chunk) bool { return a.Sum == b.Sum })
}

// same is sameContent, as far as that can be told of something that was not saved.
func (e entry) same(other entry) bool {
	return e.sameContent(other) && e.Omitted == other.Omitted && e.Stamp == other.Stamp
}

func (e entry) equal(other entry) bool { return e.same(other) && e.Modified == other.Modified }

// tooLarge holds for a file that was left out for want of room.
func (e entry) tooLarge() bool { return e.Omitted == omitOversized || e.Omitted == omitOverflow }

// isLeaf holds for files and links, saved or not.
func (e entry) isLeaf() bool { return !e.isZero() && e.Kind != kindFolder && e.Omitted != omitSpecial }

// tree maps slash-separated paths to entries. As a set of changes, its zero entries are removals.
type tree map[name]entry

// paths lists the tree with each folder before what it holds.
func (t tree) paths() []name { return slices.Sorted(maps.Keys(t)) }

func (t tree) apply(changes tree) {
	for p, e := range changes {
		if e.isZero() {
			delete(t, p)
		} else {
			t[p] = e
		}
	}
}

// changesTo returns what turns t into next.
func (t tree) changesTo(next tree) tree {
	changes := tree{}
	for p, e := range next {
		if !e.equal(t[p]) {
			changes[p] = e
		}
	}
	for p := range t {
		if _, ok := next[p]; !ok {
			changes[p] = entry{}
		}
	}
	return changes
}

// weight is proportional to the tree's size once encoded.
func (t tree) weight() int {
	weight := len(t)
	for _, e := range t {
		weight += len(e.Chunks)
	}
	return weight
}

// lighterThan takes no longer for a large tree than for one of that weight.
func (t tree) lighterThan(weight int) bool { return len(t) < weight && t.weight() < weight }

// check refuses a stored tree that is unsafe to write out. Everything has to lie
// in a folder of the same tree, so no path leads through a link.
func (t tree) check(maxBytes int64) error {
	if len(t) > maxEntries {
		return fmt.Errorf("it has more than %d entries", maxEntries)
	}
	var total int64
	for p, e := range t {
		if e.Kind == kindNone {
			continue
		}
		if err := t.checkPath(p); err != nil {
			return fmt.Errorf("%.200q %w", p, err)
		}
		total += e.size()
	}
	if total > maxBytes {
		return fmt.Errorf("its %s exceed this node's limit of %s", size(total), size(maxBytes))
	}
	return nil
}

func (t tree) checkPath(p name) error {
	s := string(p)
	switch {
	case len(s) > maxPath || len(t[p].Target) > maxPath:
		return errors.New("is too long")
	case s == "." || !filepath.IsLocal(s) || filepath.ToSlash(filepath.Clean(s)) != s:
		return errors.New("is not a plain path inside the workspace")
	case p.parent() != "." && t[p.parent()].Kind != kindFolder:
		return errors.New("does not lie in a folder")
	}
	return nil
}

// wellFormed reports whether a decoded entry is one that a checkpoint could have made.
func (e entry) wellFormed() bool {
	return slices.Contains([]kind{kindNone, kindFile, kindFolder, kindLink}, e.Kind) &&
		e.Mode == e.Mode.Perm() &&
		(e.Kind == kindFile || len(e.Chunks) == 0) &&
		!slices.ContainsFunc(e.Chunks, func(c *chunk) bool { return c == nil || c.Size == 0 || c.Size > maxChunk })
}
