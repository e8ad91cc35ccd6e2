package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
)

// folders are a command's own. It can write in them, but cannot replace them.
type folders struct{ home, tmp, cache string }

// inJail is where they appear in a jail. That is the same on every node, so that absolute
// paths in caches and virtual environments survive a fork or a failover.
var inJail = folders{home: "/home/agent", tmp: "/tmp", cache: "/home/agent/.cache"}

// ManagedPath is where a managed workspace appears.
const ManagedPath = "/workspace"

// HomeDir is the home folder of commands whose Private folder is private.
func HomeDir(private string) string { return filepath.Join(private, "home") }

// TempDir is the temp folder of commands whose Private folder is private.
func TempDir(private string) string { return filepath.Join(private, "tmp") }

// CacheDir is the cache folder of commands whose Private folder is private, and that have no other.
func CacheDir(private string) string { return filepath.Join(private, "cache") }

// foldersOf returns where a command's folders are on the host.
func foldersOf(c Command) folders {
	return folders{HomeDir(c.Private), TempDir(c.Private), cmp.Or(c.Cache, CacheDir(c.Private))}
}

func makeFolders(c Command) error {
	if !filepath.IsAbs(c.Private) {
		return fmt.Errorf("%q is not an absolute path", c.Private)
	}
	f := foldersOf(c)
	for _, dir := range []string{f.home, f.tmp, f.cache} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// furnish writes those of the user's settings that a home folder lacks. The folder is the agent's,
// so the root and O_EXCL follow no link out of it, and whatever stands in a file's way is left there.
func (s *Sandbox) furnish(private string) error {
	defer s.Hold(private)()
	home, err := s.Reach(private, HomeDir(private))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range s.host().homeFiles {
		_ = root.MkdirAll(path.Dir(name), 0o700) // then the file cannot be made either
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			continue
		}
		_, err = file.WriteString(text)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, root.Remove(name))
		}
	}
	return nil
}

func (f folders) env() []string {
	return []string{
		"HOME=" + f.home,
		"TMPDIR=" + f.tmp,
		"XDG_CACHE_HOME=" + f.cache,
		"GOCACHE=" + filepath.Join(f.cache, "go-build"),
		"GOMODCACHE=" + filepath.Join(f.cache, "go-mod"),
		"npm_config_cache=" + filepath.Join(f.cache, "npm"),
	}
}
