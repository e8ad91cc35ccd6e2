// Package watch tells whoever walks a folder again and again which parts have changed, so that
// the next walk costs only those. In any doubt it says that everything may have.
//
// The kernel queues its notice before the call that changed a file returns. So all that a
// command did is known once it has exited, with no waiting. The exception is a write through a
// memory mapping or an asynchronous one, which shows only when the file is closed.
package watch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// idleTime is how long a Set that nobody asks keeps its watches, and restTime how long after Rest.
	idleTime = 5 * time.Minute
	restTime = 5 * time.Second
	// maxChanged bounds the paths that a Set remembers between two walks.
	maxChanged = 50_000
)

// Set is the files and folders that one walker has seen under a folder. Its paths are relative and
// have slashes. It needs no closing. A nil Set watches nothing, and says that all has changed.
//
// A walk begins with Changed, and adds each folder or file before it reads it, from the top down.
// Walks must not overlap.
type Set struct {
	dir  string
	bell chan<- struct{}

	mu sync.Mutex
	// top holds the mark of dir, under the name ".". It is nil while nothing is watched.
	top    *mark
	root   fs.FileInfo
	mounts mounts
	idle   *time.Timer
	// wanted is how many watches the walks have asked for since the last full one began.
	wanted int

	// These belong to the notifier's lock. changed is true for a path that may lead to another file now.
	changed map[string]bool
	lost    bool
}

// mark is a path that has been added. Its id is zero if it has no watch.
type mark struct {
	set   *Set
	path  string
	id    int32
	below map[string]*mark
}

// New returns the Set of a folder, whose path holds no link.
func New(dir string) *Set { return &Set{dir: dir} }

// Ringing is New for a Set that also sends on bell at each change, if that takes no waiting.
func Ringing(dir string, bell chan<- struct{}) *Set { return &Set{dir: dir, bell: bell} }

// Changed returns the paths that may differ, each with all that lies below it, from what the
// walks since the last call found there. Or else all is true, as it is the first time.
func (s *Set) Changed() (paths []string, all bool) {
	if s == nil || kernel() == nil {
		return nil, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, lost := kernel().take(s)
	root, err := os.Stat(s.dir)
	if moved := s.mounts.update(s.dir); moved || lost || s.top == nil || err != nil || !os.SameFile(root, s.root) {
		s.stop()
		if err == nil && kernel().hasRoom(s.wanted) {
			s.top, s.root = &mark{id: -1}, root
			s.stopAfter(idleTime)
		}
		s.wanted = 0
		return nil, true
	}
	s.stopAfter(idleTime)
	for p, replaced := range changed {
		if parent := s.parentOf(p); replaced && parent != nil {
			parent.drop(path.Base(p))
		}
		paths = append(paths, p)
	}
	if _, all = changed["."]; all {
		return nil, true
	}
	return paths, false
}

// Redo has the next Changed say that all may differ. It is for a walk that did not finish.
func (s *Set) Redo() {
	if s != nil && kernel() != nil {
		kernel().report(s, ".", false)
	}
}

// AddFolder watches the names in a folder, and the modes of what they name.
func (s *Set) AddFolder(p string) { s.add(p, true) }

// AddFile watches a file's content, by whichever of its names that is written. It reports whether the
// watch is new, in which case what the caller has learnt of the file so far may be out of date.
func (s *Set) AddFile(p string) (isNew bool) { return s.add(p, false) }

func (s *Set) add(p string, isFolder bool) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.top == nil {
		s.wanted++
		return false
	}
	parent, name := s.parentOf(p), path.Base(p)
	if parent == nil || parent.id == 0 || parent.below[name] != nil {
		return false
	}
	m := &mark{set: s, path: p}
	if parent.below == nil {
		parent.below = map[string]*mark{}
	}
	parent.below[name] = m
	s.wanted++
	switch err := kernel().add(m, filepath.Join(s.dir, p), isFolder); {
	case err == nil:
		return true
	case errors.Is(err, syscall.ENOSPC):
		s.stop()
	case errors.Is(err, fs.ErrNotExist) && p != ".": // the folder above tells when it comes
	default: // such as a file that may not be read, which so counts as changed each time
		kernel().report(s, p, true)
	}
	return false
}

func (s *Set) parentOf(p string) *mark {
	if p == "." {
		return s.top
	}
	m := s.top.below["."]
	for m != nil {
		name, rest, more := strings.Cut(p, "/")
		if !more {
			break
		}
		m, p = m.below[name], rest
	}
	return m
}

// drop forgets an entry of m with all below it, so that the next walk watches what is there by then.
func (m *mark) drop(name string) {
	if entry := m.below[name]; entry != nil {
		delete(m.below, name)
		for name := range entry.below {
			entry.drop(name)
		}
		kernel().remove(entry)
	}
}

// Rest says that no walk is expected soon, so that others can have the watches.
func (s *Set) Rest() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.top != nil {
			s.stopAfter(restTime)
		}
	}
}

func (s *Set) stopAfter(wait time.Duration) {
	if s.idle != nil {
		s.idle.Reset(wait)
		return
	}
	s.idle = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stop()
	})
}

func (s *Set) stop() {
	if s.top != nil {
		s.top.drop(".")
		s.top = nil
		kernel().take(s)
	}
}
