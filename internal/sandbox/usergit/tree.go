package usergit

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/sandbox/watch"
)

// search finds what git may take for part of a repository. A git folder ends in a slash.
var search = watch.Search{List: func(dir, folder string) (found, folders []string) {
	entries := readFolder(filepath.Join(dir, folder))
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	// One that is named .git need not be whole: the user's "git init" would complete it.
	if shaped(has) || filepath.Base(filepath.Join(dir, folder)) == ".git" {
		found = append(found, folder+"/")
	}
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		} else if entry.Name() == ".git" || entry.Type() == fs.ModeSymlink && mayHoldGitDirs(path.Join(folder, entry.Name())) {
			found = append(found, path.Join(folder, entry.Name()))
		}
	}
	return found, folders
}}

// places are git folders, and the .git files and links that lead to them.
type places struct{ gitDirs, pointers []string }

func (p *places) add(root string, found []string) {
	for _, name := range found {
		switch path := filepath.Join(root, name); {
		case strings.HasSuffix(name, "/"):
			p.gitDirs = append(p.gitDirs, path)
		case filepath.Base(path) == ".git" || holdsGitDirs(path):
			p.pointers = append(p.pointers, path)
		}
	}
}

func readFolder(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	// Git can pass through a folder that cannot be listed, so that must not hide anything.
	if errors.Is(err, fs.ErrPermission) {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o100 != 0 && os.Chmod(dir, info.Mode()|0o400) == nil {
			entries, _ = os.ReadDir(dir)
		}
	}
	return entries
}

// mayHoldGitDirs is as much of holdsGitDirs as a name tells. The rest depends on other folders.
func mayHoldGitDirs(name string) bool {
	return strings.Contains("/"+name+"/", "/modules/") || strings.Contains("/"+name+"/", "/worktrees/")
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
