package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// gitConfig keeps housekeeping in the foreground: a detached git would be killed with its locks held.
const gitConfig = `[user]
	name = harness-node agent
	email = agent@harness-node.invalid
[gc]
	autoDetach = false
[maintenance]
	autoDetach = false
`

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
	// O_EXCL follows no link that an earlier command may have left in the file's place.
	file, err := os.OpenFile(filepath.Join(f.home, ".gitconfig"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(gitConfig)
	return errors.Join(err, file.Close())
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
