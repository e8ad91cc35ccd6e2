package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/realpath"
)

// Rules say which of this machine's folders a session may be given.
type Rules struct {
	// Roots are the folders under which workdirs and local repositories lie.
	Roots []string
	// Home and ConfigFile may not lie in such a folder. Either may be empty.
	Home, ConfigFile string
	// SecretFiles may not either.
	SecretFiles []string
	// SessionDir may not overlap with such a folder.
	SessionDir string
}

// guard is Rules with the links resolved.
type guard struct {
	roots      []string
	sessionDir string
	protected  *atomic.Pointer[[]protectedPath]
}

func newGuard(r Rules) guard {
	g := guard{protected: new(atomic.Pointer[[]protectedPath])}
	for _, root := range r.Roots {
		g.roots = append(g.roots, resolve(root))
	}
	if r.SessionDir != "" {
		g.sessionDir = resolve(r.SessionDir)
	}
	g.protected.Store(new(slices.Concat(
		placesOf(r.Home, "the home folder"), placesOf(r.ConfigFile, "the node's configuration"), placesOf(r.SessionDir, "session_dir"), secretPaths(r.SecretFiles),
	)))
	return g
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// check returns the real path of the folder that a request's field names.
func (g guard) check(field, path string) (string, error) {
	expanded, _ := realpath.ExpandHome(path) // without a home it stays as it is
	return g.allow(field, path, resolve(expanded))
}

// allow is check for a path that has been resolved to real.
func (g guard) allow(field, path, real string) (string, error) {
	if err := g.whyForbidden(real); err != nil {
		return "", refusal.New(refusal.Invalid, "%s: %.300q %v", field, path, err)
	}
	return real, nil
}

func (g guard) whyForbidden(real string) error {
	if !realpath.Within(real, g.roots...) {
		return fmt.Errorf("is not under workdir_roots (%s)", strings.Join(g.roots, ", "))
	}
	return g.whyProtected(real)
}

func (g guard) whyProtected(real string) error {
	for _, p := range *g.protected.Load() {
		if realpath.Within(p.path, real) {
			return fmt.Errorf("is or contains %s; name a project's own folder", p.what)
		}
	}
	if realpath.Within(real, g.sessionDir) {
		return errors.New("lies inside session_dir")
	}
	info, err := os.Stat(real)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("does not exist")
	case err != nil:
		return fmt.Errorf("cannot be used: %w", errors.Unwrap(err))
	case !info.IsDir():
		return errors.New("is not a folder")
	}
	return nil
}
