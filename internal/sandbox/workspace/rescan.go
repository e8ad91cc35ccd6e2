package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"harness-node/internal/sandbox/watch"
)

// leastWatched is the fewest files and folders that are worth a watch. Fewer are walked as quickly.
const leastWatched = 32

// follow has the tracker's scans visit only what has changed in dir, as far as the kernel can tell.
func (t *tracker) follow(dir string) {
	if dir != t.followed {
		t.followed, t.watch = dir, nil
	}
}

// suspect has the next scan visit everything. The kernel tells of a write through a memory
// mapping only when the file is closed, so that is needed while a job has one, and for evidence.
func (t *tracker) suspect() { t.watch.Redo() }

// mayWriteUnseen asks that of the jobs of the session in a folder.
func (m *Manager) mayWriteUnseen(dir string) bool {
	return m.tools.HasJobs(filepath.Base(dir)) && m.sandbox.MayWriteUnseen(privateIn(dir))
}

// rest lets others have the folder's watches, unless it is soon scanned again.
func (t *tracker) rest() { t.watch.Rest() }

// survey returns a scan that has visited all that may differ from the last checkpoint, and read no file.
func (t *tracker) survey(ctx context.Context, root, merged *os.Root) (*scan, error) {
	x := t.saved.index()
	if t.watch == nil && t.followed != "" && x.entries >= leastWatched {
		t.watch = watch.New(t.followed)
	}
	fresh := func() *scan {
		return &scan{root: root, merged: merged, bytes: x.bytes, limits: t.limits, saved: t.saved, clean: t.clean, watch: t.watch, last: tree{}, found: tree{}}
	}
	if changed, all := t.watch.Changed(); !all {
		// A path costs several times as much to visit alone as with its folder.
		if paths := t.suspects(changed); len(paths) <= leastWatched+x.entries/4 {
			if s := fresh(); s.revisit(ctx, paths) == nil {
				return s, nil
			}
		}
	}
	s := fresh()
	s.last, s.found = make(tree, len(t.clean)), make(tree, len(t.clean))
	err := s.walk(ctx, ".")
	if err == nil && s.entries() > maxEntries {
		err = errTooMany
	}
	return s, err
}

// suspects returns the paths to visit. Each lies in a folder that was listed, and none below another.
// Beside those that changed, they are what was left out, and what was found but not kept.
func (t *tracker) suspects(changed []string) []name {
	paths := map[name]bool{}
	add := func(p name) {
		for folder := p.parent(); folder != "."; folder = folder.parent() {
			if e := t.saved.at(folder); e.Kind != kindFolder || e.Omitted != "" {
				p = folder
			}
		}
		paths[p] = true
	}
	for _, p := range changed {
		add(name(p))
	}
	for p := range t.saved.index().lacking {
		add(p)
	}
	for p, e := range t.handedOut {
		if !e.equal(t.saved.at(p)) {
			add(p)
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(paths)), func(p name) bool {
		for p = p.parent(); p != "." && !paths[p]; p = p.parent() {
		}
		return p != "."
	})
}

// revisit is a walk of some paths and all below them. It takes the rest of the checkpoint as it is.
func (s *scan) revisit(ctx context.Context, paths []name) error {
	for _, p := range paths {
		info, err := s.lstat(p)
		if err == nil && s.watchFile(p, info) {
			info, err = s.lstat(p)
		}
		if err == nil {
			err = s.visit(ctx, p, info)
		} else if errors.Is(err, fs.ErrNotExist) && s.merged != nil {
			_, err = s.merged.Lstat(string(p))
		}
		if errors.Is(err, fs.ErrNotExist) {
			s.drop(p)
		} else if err != nil {
			return err
		}
	}
	if s.entries() > maxEntries {
		return errTooMany
	}
	return nil
}

// visitLeftOut adds the files below an overlay that are in no checkpoint. They have not changed, but may fit by now.
func (s *scan) visitLeftOut() {
	if s.merged == nil {
		return
	}
	for p := range s.saved.index().lacking {
		if _, met := s.last[p]; met {
			continue
		}
		if info, err := s.merged.Lstat(string(p)); err == nil && info.Mode().IsRegular() {
			s.take(p)
			s.visitFile(p, fingerprintOf(info))
		}
	}
}

// watchFile reports whether info is older than the file's watch, and so has to be read again.
func (s *scan) watchFile(p name, info fs.FileInfo) bool {
	return info.Mode().IsRegular() && s.watch.AddFile(string(p))
}

// listWatched lists a folder once it and its files are watched, so that no change falls in between.
// What comes into it between two listings is among the next scan's changes.
func (s *scan) listWatched(folder name) ([]fs.FileInfo, error) {
	s.watch.AddFolder(string(folder))
	infos, err := s.list(folder)
	if s.watch == nil || err != nil {
		return infos, err
	}
	stale := false
	for _, info := range infos {
		stale = s.watchFile(folder.child(info.Name()), info) || stale
	}
	if stale {
		return s.list(folder)
	}
	return infos, nil
}
