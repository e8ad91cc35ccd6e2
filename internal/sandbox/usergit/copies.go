package usergit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Copies are a session's own settings and hooks, which the sandbox shows in place of the user's.
// So "git config" and the installers of hooks work, and the user's git sees nothing of it.
//
// They lie in the session's home, which is the agent's to write, so all goes through a root.
type Copies struct {
	// Home is the session's home on the host, and HomeInside is what commands call it.
	Home, HomeInside string
}

const copiesDir = ".git-session"

// Make brings the copy of a fixed path up to date, and returns what to show there, as a path inside
// the sandbox. It is empty for a path that gets none, such as hooks that are part of the project.
func (c Copies) Make(fixed string) (standIn string, err error) {
	info, err := os.Lstat(fixed)
	if err != nil {
		return "", err
	}
	dir, name := filepath.Dir(fixed), filepath.Base(fixed)
	settings := info.Mode().IsRegular() && (name == "config" || name == "config.worktree") && isGitDir(dir)
	hooks := info.IsDir() && getsCopyOfHooks(fixed)
	if !settings && !hooks {
		return "", nil
	}
	home, err := os.OpenRoot(c.Home)
	if err != nil {
		return "", err
	}
	defer home.Close()
	users, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer users.Close()
	own := fmt.Sprintf("%s/%.8x", copiesDir, sha256.Sum256([]byte(fixed)))
	inside := path.Join(c.HomeInside, own)
	if hooks {
		return inside, copyHooks(users, name, home, own)
	}
	// Git saves a file by renaming a new one over it, which a mount forbids. But it follows a link first.
	return inside + ".link", errors.Join(home.MkdirAll(copiesDir, 0o700), copySettings(readIn(users, name), home, own), putLink(home, own+".link", inside))
}

// copySettings keeps what the session has added when the user's settings change.
func copySettings(users string, home *os.Root, own string) error {
	if len(users) == maxFileBytes {
		return errors.New("the settings are too long to copy")
	}
	if users == readIn(home, own+baseEnding) && readIn(home, own) != "" {
		return nil
	}
	merged := users + "\n" + added(home, own)
	return errors.Join(put(home, own, strings.NewReader(merged), 0o600), put(home, own+baseEnding, strings.NewReader(users), 0o600))
}

// baseEnding marks the user's settings as they were when they were copied.
const baseEnding = ".base"

func added(home *os.Root, own string) (lines string) {
	base := parse(readIn(home, own+baseEnding))
	for _, s := range parse(readIn(home, own)) {
		if s.plain && !slices.Contains(base, s) {
			lines += s.String()
		}
	}
	return lines
}

// Settings returns the text of all the session's settings, by which to tell whether they change.
func (c Copies) Settings() (text string) {
	home, err := os.OpenRoot(c.Home)
	if err != nil {
		return ""
	}
	defer home.Close()
	entries, _ := os.ReadDir(filepath.Join(c.Home, copiesDir)) // a plain folder has none
	for _, entry := range entries {
		if own, found := strings.CutSuffix(entry.Name(), baseEnding); found {
			text += readIn(home, path.Join(copiesDir, own))
		}
	}
	return text
}

// copyHooks lays the user's hooks over those that the session has.
func copyHooks(users *os.Root, dir string, home *os.Root, own string) error {
	return fs.WalkDir(users.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch to := own + strings.TrimPrefix(name, dir); {
		case err != nil:
			return err
		case entry.IsDir():
			return home.MkdirAll(to, 0o755)
		case entry.Type() == fs.ModeSymlink:
			target, err := users.Readlink(name)
			return errors.Join(err, putLink(home, to, target))
		case entry.Type().IsRegular() && !strings.HasSuffix(name, ".sample"):
			file, err := users.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			return put(home, to, file, info.Mode().Perm())
		}
		return nil
	})
}

func put(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	_ = root.RemoveAll(name) // or the next step says why not
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func putLink(root *os.Root, name, target string) error {
	if now, _ := root.Readlink(name); now == target {
		return nil
	}
	return errors.Join(root.RemoveAll(name), root.Symlink(target, name))
}

func readIn(root *os.Root, name string) string { return readWith(root.OpenFile, name) }
