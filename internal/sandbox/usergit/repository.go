// Package usergit keeps an agent from making the user's own git run its code.
//
// Git runs what its hooks and settings name, and finds those in many places. Whichever of them
// exist when a session starts work are made read-only, or hidden behind Copies. What does not exist
// cannot be, since git has to make files in the same folders, so a Guard disables it when it appears.
package usergit

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"harness-node/internal/sandbox/realpath"
)

// Repository is the one that a workdir belongs to. Its paths hold no link.
type Repository struct {
	// Checkout is the top of the work tree, and GitDir is that tree's git folder.
	Checkout, GitDir string
	// Common holds the objects and branches. It differs from GitDir in a linked worktree.
	Common string
}

// Find returns the repository of a workdir, or the zero value. It finds none that would expose
// the home folder, and none that only a .git file claims: whoever wrote that file could have
// named any repository, so the repository has to name the checkout in turn.
func Find(dir, home string) Repository {
	top := Top(dir)
	if top == "" || realpath.Within(home, top) {
		return Repository{}
	}
	entry := filepath.Join(top, ".git")
	gitDir := gitDirOf(entry)
	r := Repository{top, gitDir, commonOf(gitDir)}
	claimed := gitDir == entry || realpath.Within(r.Common, dir) || checkoutOf(gitDir) == top
	if !claimed || !isGitDir(gitDir) || !isGitDir(r.Common) || realpath.Within(home, r.Common) {
		return Repository{}
	}
	return r
}

// Top returns the nearest folder, from dir upwards, that is the top of a checkout, or "".
func Top(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if IsTop(dir) {
			return dir
		}
	}
	return ""
}

// IsTop reports whether a folder is the top of a checkout, as far as its entries tell.
func IsTop(dir string) bool { return exists(dir, ".git") }

// gitDirOf follows a .git entry, which is a folder, a link or a file that names a folder.
func gitDirOf(entry string) string {
	if target, isFile := strings.CutPrefix(read(entry), "gitdir: "); isFile {
		return realpath.Of(from(filepath.Dir(entry), strings.TrimRight(target, "\r\n")))
	}
	return realpath.Of(entry)
}

// commonOf goes by where git puts a worktree's folder, not by its commondir file, which can be forged.
func commonOf(gitDir string) string {
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" && exists(gitDir, "commondir") {
		return filepath.Dir(parent)
	}
	return gitDir
}

// checkoutOf returns the work tree that a git folder itself names, or lies in.
func checkoutOf(gitDir string) string {
	if commonOf(gitDir) != gitDir {
		return filepath.Dir(realpath.Of(from(gitDir, strings.TrimSpace(read(filepath.Join(gitDir, "gitdir"))))))
	}
	for _, s := range parse(read(filepath.Join(gitDir, "config"))) {
		if s.name() == "core.worktree" {
			return realpath.Of(from(gitDir, s.text()))
		}
	}
	if filepath.Base(gitDir) == ".git" {
		return filepath.Dir(gitDir)
	}
	return gitDir
}

func isGitDir(dir string) bool { return shaped(func(name string) bool { return exists(dir, name) }) }

// shaped reports whether git takes a folder with these entries for a git folder, whatever its name.
func shaped(has func(name string) bool) bool {
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// InGitDir reports whether writing the file at name, under dir, would change or make a git folder.
func InGitDir(dir, name string) bool {
	for part := range strings.SplitSeq(filepath.ToSlash(name), "/") {
		if strings.EqualFold(part, ".git") || shaped(func(entry string) bool { return entry == part || exists(dir, entry) }) {
			return true
		}
		dir = filepath.Join(dir, part)
	}
	return false
}

// Controls returns the paths that decide what git runs in the repository, its submodules and its
// other worktrees, and the links on the way to them. Not all of them exist.
func (r Repository) Controls(home string) []string {
	if r.Common == "" {
		return nil
	}
	c := controls{home: home}
	c.add(filepath.Join(r.Checkout, ".git"), false)
	for _, gitDir := range family(r.Common) {
		c.addGitDir(gitDir)
	}
	return c.list()
}

// family returns a git folder, and those of its worktrees and submodules.
func family(gitDir string) []string {
	all := []string{gitDir}
	for queue := []string{filepath.Join(gitDir, "worktrees"), filepath.Join(gitDir, "modules")}; len(queue) > 0; queue = queue[1:] {
		entries, _ := os.ReadDir(queue[0]) // most repositories have neither
		for _, entry := range entries {
			if path := filepath.Join(queue[0], entry.Name()); entry.IsDir() && isGitDir(path) {
				all = append(all, family(path)...)
			} else if entry.IsDir() {
				queue = append(queue, path) // a submodule's name may hold slashes
			}
		}
	}
	return all
}

type controls struct {
	home  string
	paths []string
}

func (c *controls) list() []string {
	slices.Sort(c.paths)
	return slices.Compact(c.paths)
}

// add takes a path and the links on its way, but a folder only if it is asked to.
func (c *controls) add(path string, evenFolder bool) {
	real, links := realpath.Trace(path)
	for link := range links {
		c.paths = append(c.paths, link)
	}
	if info, err := os.Lstat(real); evenFolder || err == nil && !info.IsDir() {
		c.paths = append(c.paths, real)
	}
}

func (c *controls) addGitDir(gitDir string) {
	common, checkout := commonOf(gitDir), checkoutOf(gitDir)
	c.add(filepath.Join(checkout, ".git"), false)
	c.add(filepath.Join(gitDir, "commondir"), true)
	c.add(filepath.Join(gitDir, "gitdir"), false)
	c.addHooks(filepath.Join(common, "hooks"))
	for _, file := range append(userFiles(c.home), filepath.Join(common, "config")) {
		c.addSettings(file, checkout, 0)
	}
	// Git reads this one only if the main settings say so, and the user's sparse-checkout makes it.
	if own := filepath.Join(gitDir, "config.worktree"); exists(own) {
		c.addSettings(own, checkout, 0)
	}
}

// addHooks also takes the scripts in the work tree that hooks are links to.
func (c *controls) addHooks(dir string) {
	c.add(dir, true)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			c.add(filepath.Join(dir, entry.Name()), true)
		}
	}
}

// huskysHooks is the folder that husky writes at each install. Its hooks call the user's in the folder above.
const huskysHooks = "_"

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// addSettings takes a file of settings and what it names. It follows every include, since the
// agent can meet a condition such as the name of the branch.
func (c *controls) addSettings(file, checkout string, depth int) {
	c.add(file, true)
	path := func(dir, value string) string {
		if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
			return from(c.home, rest)
		}
		return from(dir, value)
	}
	for _, s := range parse(read(file)) {
		switch name := s.name(); {
		case s.text() == "":
		case (name == "include.path" || name == "includeif.path") && depth < maxIncludeDepth:
			c.addSettings(path(filepath.Dir(file), s.text()), checkout, depth+1)
		case name == "core.hookspath":
			dir := path(checkout, s.text())
			if c.addHooks(dir); filepath.Base(dir) == huskysHooks {
				c.addHooks(filepath.Dir(dir))
			}
		case slices.Contains(programKeys, strings.ToLower(s.key)):
			for _, word := range strings.Fields(s.text()) {
				c.add(path(checkout, strings.Trim(word, `!"'`)), false)
			}
		}
	}
}

// userFiles hold the settings that apply to all of the user's repositories.
func userFiles(home string) []string {
	files := []string{"/etc/gitconfig", filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config", "git", "config")}
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		files = append(files, filepath.Join(dir, "git", "config"))
	}
	if file := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(file) {
		files = append(files, file)
	}
	return files
}

// from does not clean the path, since ".." after a link is not the folder before it.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

const maxFileBytes = 1 << 20

// read returns the start of a regular file, and nothing for anything else, such as a pipe.
func read(path string) string { return readWith(os.OpenFile, path) }

func readWith(open func(string, int, os.FileMode) (*os.File, error), path string) string {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return string(data)
}
