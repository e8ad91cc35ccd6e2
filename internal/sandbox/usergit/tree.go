package usergit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// tree finds the places in a workdir that git may take for part of a repository. It reads a
// folder again only if its entries have changed, so most searches cost one lstat for each folder.
type tree map[string]folder

type folder struct {
	changed time.Time
	// settled says that a later change cannot have got the same time from the file system's clock.
	settled bool
	folders []string
	// pointers are the entries that can send git to a git folder elsewhere.
	pointers []string
	isGitDir bool
}

// places are git folders, and the .git files and links that lead to them.
type places struct{ gitDirs, pointers []string }

func (t tree) search(dir string, found *places) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return
	}
	f, known := t[dir]
	if changed := changeTime(info); !known || !f.settled || !f.changed.Equal(changed) {
		f = readFolder(dir, info)
		f.changed, f.settled = changed, time.Since(changed) > 2*time.Second
		t[dir] = f
	}
	if f.isGitDir {
		found.gitDirs = append(found.gitDirs, dir)
	}
	found.pointers = append(found.pointers, f.pointers...)
	for _, path := range f.folders {
		t.search(path, found)
	}
}

func readFolder(dir string, info fs.FileInfo) (f folder) {
	entries, err := os.ReadDir(dir)
	// Git can pass through a folder that cannot be listed, so that must not hide anything.
	if errors.Is(err, fs.ErrPermission) && info.Mode()&0o100 != 0 && os.Chmod(dir, info.Mode()|0o400) == nil {
		entries, _ = os.ReadDir(dir)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	// One that is named .git need not be whole: the user's "git init" would complete it.
	f.isGitDir = shaped(has) || filepath.Base(dir) == ".git"
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			f.folders = append(f.folders, path)
		} else if entry.Name() == ".git" || entry.Type() == fs.ModeSymlink && holdsGitDirs(path) {
			f.pointers = append(f.pointers, path)
		}
	}
	return f
}

// holdsGitDirs reports whether git would look at path for the git folder of a submodule or a worktree.
func holdsGitDirs(path string) bool {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if name := filepath.Base(path); (name == "modules" || name == "worktrees") && isGitDir(dir) {
			return true
		} else if isGitDir(dir) {
			break
		}
	}
	return false
}
