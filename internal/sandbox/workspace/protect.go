package workspace

import (
	"fmt"
	"path/filepath"
	"slices"

	"harness-node/internal/sandbox/realpath"
)

// Protect adds to the SecretFiles of the Rules. It changes nothing if one of
// them lies in a workdir that is open, where no sandbox can hide it.
func (m *Manager) Protect(files []string) error {
	added := secretPaths(files)
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, l := range m.locals {
		for _, p := range added {
			if l.users > 0 && realpath.Within(p.path, l.workdir) {
				return fmt.Errorf("%s lies in the workdir of session %s, which is at work; move the file", p.path, id)
			}
		}
	}
	old := *m.guard.protected.Load()
	m.guard.protected.Store(new(slices.Concat(old, slices.DeleteFunc(added, func(p protectedPath) bool { return slices.Contains(old, p) }))))
	return nil
}

// admitWorkdir checks a workdir that is about to be opened. It is noted
// first, so that either the check or a Protect beside it sees the other.
func (m *Manager) admitWorkdir(l *local, workdir string) (string, error) {
	real := resolve(workdir)
	m.mu.Lock()
	l.workdir = real
	m.mu.Unlock()
	return m.guard.allow("workdir", workdir, real)
}

type protectedPath struct{ path, what string }

// placesOf gives a path with its links resolved. Whoever can replace
// a link decides what it leads to, so its own place counts too.
func placesOf(path, what string) []protectedPath {
	if path == "" {
		return nil
	}
	return []protectedPath{{resolve(path), what}, {filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)), what}}
}

func secretPaths(files []string) (all []protectedPath) {
	for _, file := range files {
		all = append(all, placesOf(file, "the secret in "+filepath.Base(file))...)
	}
	return all
}
