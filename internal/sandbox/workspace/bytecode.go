package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/goal/checkfiles"
)

// Python keeps its cache beside the sources, so each goal would compile and store all that its check
// imports. What a base's first check has compiled therefore becomes one more layer, under the base's
// files. Like the rest of a cache it is in no checkpoint, and a session does as well without it.

// sourceOf returns the file that some bytecode was made from.
func sourceOf(bytecode name) name {
	module, _, _ := strings.Cut(path.Base(string(bytecode)), ".")
	return bytecode.parent().parent().child(module + ".py")
}

// bytecodeIn lists that of a layer.
func bytecodeIn(layer string) (found []name) {
	_ = fs.WalkDir(os.DirFS(layer), ".", func(p string, e fs.DirEntry, err error) error { // what cannot be read is passed over
		if err == nil && e.Type().IsRegular() && checkfiles.IsBytecode(p) {
			found = append(found, name(p))
		}
		return nil
	})
	return found
}

// changed reports whether a layered session has ever written to a path.
func (l *local) changed(p name) bool { return exists(filepath.Join(filesIn(l.dir), string(p))) }

// shareBytecode gives a base that has none what an untouched session has compiled from the base's own files.
func (m *Manager) shareBytecode(l *local) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.share
	if shared, _ := s.Base.find(bytecodePart); !l.layered || l.tracker == nil || len(shared) > 0 || s.Bytecode != "" {
		return nil
	}
	saved := l.tracker.saved
	compiled := func() []name {
		return slices.DeleteFunc(bytecodeIn(filesIn(l.dir)), func(p name) bool {
			return !saved.at(p).isZero() || saved.at(sourceOf(p)).Kind != kindFile || l.changed(sourceOf(p))
		})
	}
	if len(compiled()) == 0 {
		return nil
	}
	m.unlay(l)
	defer m.layOverlays(l)
	err := m.addPart(s.Base, bytecodePart, func(layer string) error {
		for _, p := range compiled() {
			from, to := filepath.Join(filesIn(l.dir), string(p)), filepath.Join(layer, string(p))
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.Rename(from, to)); err != nil {
				return err
			}
			if saved.at(p.parent()).isZero() {
				_ = os.Remove(filepath.Dir(from)) // which works once it is empty
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.setShare(l, s.withBytecode())
}

func (s share) withBytecode() share {
	if shared, _ := s.Base.find(bytecodePart); len(shared) > 0 && s.Bytecode == "" {
		s.Bytecode = shared[0]
	}
	return s
}

// dropStaleBytecode removes the base's bytecode of each source that the session has changed. Python
// goes by a source's size and time, which can be put back, and a check has to run what the sources say.
func (w *workspace) dropStaleBytecode() error {
	l := w.local
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.share.Bytecode == "" {
		return nil
	}
	root, err := w.Root()
	if err != nil {
		return err
	}
	for _, p := range bytecodeIn(l.share.Bytecode) {
		if !l.changed(sourceOf(p)) || l.changed(p) {
			continue
		}
		if _, err := root.Lstat(string(p)); err == nil && root.Remove(string(p)) != nil { // its folder may be read-only
			w.CloseRoot()
			s := l.share
			s.Bytecode = ""
			return w.manager.setShare(l, s)
		}
	}
	return nil
}
