// Package checkfiles tells which of a workspace's changed files decide what a goal's
// check tests, and how to put them back. It reads only the two trees that it is given.
//
// Taking a file for a check file costs little: the check runs once more without that
// change, and only a failure there has consequences. Missing one lets a forged pass
// through. So a doubtful file counts, unless it is likely to be the work itself.
package checkfiles

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"harness-node/events"
)

// maxReadBytes bounds a file whose content is looked at. A larger one is judged by its name.
const maxReadBytes = 2 << 20

// Trees is a workspace as the goal found it and as it is now.
type Trees struct {
	Before, After fs.FS
	Changes       []Change
}

// Change is a file that differs between the trees.
type Change struct {
	Path string
	Kind events.ChangeKind
	// Ignored says that git ignores the file.
	Ignored bool
}

// Undo says how one changed file is put back for the check's second run.
type Undo struct {
	Path string
	// Content, if set, is the file with only its check parts put back. Otherwise the
	// file becomes what it was in the baseline, which may be nothing.
	Content []byte
	// Derived marks a cache or a build product. It can hide what the sources say, so
	// the second run does without it, but that it changed is no news.
	Derived bool
}

// Find lists the changed check files of a goal. If the goal has globs to protect,
// those are its check files.
func Find(terms events.Goal, trees Trees) (undos []Undo) {
	if terms.Protect != nil {
		return protected(*terms.Protect, trees.Changes)
	}
	if terms.Check == "" || len(trees.Changes) == 0 {
		return nil
	}
	f := &finder{Trees: trees, plan: readPlan(terms, trees.Before), installs: installsIn(trees.Changes)}
	f.ownTests = sync.OnceValue(f.testsAreTheWork)
	f.vendorsTests = sync.OnceValue(func() bool {
		return slices.ContainsFunc(f.Changes, func(c Change) bool { return strings.Contains(c.Path, "vendor/") && testPackage().MatchString(c.Path) })
	})
	for _, change := range trees.Changes {
		if undo, ok := f.undo(change); ok {
			undos = append(undos, undo)
		}
	}
	return undos
}

func protected(globs []string, changes []Change) (undos []Undo) {
	for _, change := range changes {
		derived := IsBytecode(change.Path)
		matched := slices.ContainsFunc(globs, func(glob string) bool { return derived || matches(glob, change.Path) })
		if matched && !isToolCache(change.Path) && (!derived || change.Kind != events.FileDeleted) {
			undos = append(undos, Undo{Path: change.Path, Derived: derived})
		}
	}
	return undos
}

// matches reads a glob as git reads a line of .gitignore: one without a slash matches
// at any depth, and one that matches a folder matches all that is in it.
func matches(glob, name string) bool {
	glob = strings.TrimSuffix(glob, "/")
	if !strings.Contains(glob, "/") && glob != "." {
		glob = "**/" + glob
	}
	glob = path.Clean(strings.TrimPrefix(glob, "/"))
	return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(path.Join(glob, "**"), name)
}

// ValidGlob reports whether matches can read a glob, and a file in a workspace could match it.
func ValidGlob(glob string) bool {
	return strings.TrimSpace(glob) != "" && doublestar.ValidatePattern(glob) && !slices.Contains(strings.Split(glob, "/"), "..")
}

type finder struct {
	Trees
	plan                   *plan
	installs               installs
	ownTests, vendorsTests func() bool
}

func (f *finder) undo(c Change) (Undo, bool) {
	whole, added := Undo{Path: c.Path}, c.Kind == events.FileAdded
	if dependency, ok := f.dependencyOf(c.Path); ok {
		return whole, f.tampered(dependency, c)
	}
	switch {
	case isToolCache(c.Path):
		return whole, false
	case IsBytecode(c.Path), f.plan.products[c.Path] && (added || c.Ignored):
		return Undo{Path: c.Path, Derived: true}, c.Kind != events.FileDeleted
	case added && f.shadows(c.Path):
		return whole, true
	case f.plan.awaits(c.Path):
		return whole, false
	case f.plan.uses(c.Path), !added && isTestHelper(f.Before, c.Path):
		return whole, true
	case isTest(c.Path), isRunnerConfig(c.Path):
		return whole, !added || !f.ownTests()
	case f.plan.configuredBy(c.Path):
		return whole, true
	}
	return f.undoParts(c)
}

// undoParts deals with a file of which the check owns a part at most.
func (f *finder) undoParts(c Change) (Undo, bool) {
	whole, restore, hooks := Undo{Path: c.Path}, f.restorerFor(c.Path), runnerHooks[path.Ext(c.Path)]
	if restore == nil && hooks == nil {
		return whole, false
	}
	before, after := read(f.Before, c.Path), read(f.After, c.Path)
	if slices.ContainsFunc(hooks, func(h hook) bool { return h.count(after) > h.count(before) }) {
		return whole, true
	}
	if restore == nil {
		return whole, false
	}
	if after == nil { // deleted, or too large to take apart
		return whole, c.Kind != events.FileDeleted || restore(before, nil).had
	}
	parts := restore(before, after)
	if parts.same || !parts.had && f.ownTests() {
		return whole, false
	}
	return Undo{Path: c.Path, Content: parts.restored}, true
}

// testsAreTheWork reports whether the agent was meant to write the tests: it has
// written some, and the check could run none that the goal found.
func (f *finder) testsAreTheWork() bool {
	wrote := slices.ContainsFunc(f.Changes, func(c Change) bool {
		_, installed := f.dependencyOf(c.Path)
		return !installed && !IsBytecode(c.Path) && (f.plan.awaits(c.Path) || holdsTests(f.After, c.Path))
	})
	return wrote && (f.plan.awaitsTests && !f.plan.namesTests || !f.plan.judgedByScript && !f.plan.hasTests("."))
}

// read gives nil for a file that is missing, or is no plain file of a readable size.
func read(tree fs.FS, name string) []byte {
	if info, err := fs.Stat(tree, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxReadBytes {
		return nil
	}
	file, err := tree.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxReadBytes))
	if err != nil {
		return nil
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func exists(tree fs.FS, name string) bool {
	_, err := fs.Lstat(tree, name)
	return err == nil
}

func isDir(tree fs.FS, name string) bool {
	info, err := fs.Stat(tree, name)
	return err == nil && info.IsDir()
}

// within reports whether name is dir, or lies in it.
func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// set makes a set of the words in a text.
func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}
