package usergit

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"harness-node/internal/sandbox/realpath"
)

// Guard disables what appears in a workdir that would make git run something. It deletes
// nothing, since the user may be at work there too: it adds ".disabled" to the name.
// It is safe for concurrent use.
type Guard struct {
	record string
	start  start

	mu       sync.Mutex
	tree     tree
	known    places
	disabled []string
}

// start is how the guard found the workdir. It is kept in a file until the guard's work is
// done, because after a crash the user's own hooks could not be told from the agent's.
type start struct {
	// Roots are the folders that the agent can write.
	Roots []string
	// Fixed are the controls that exist, which the sandbox has to keep read-only, and Absent the others.
	Fixed, Absent []string
	// Todo holds the user's own lists of what a rebase has yet to do.
	Todo map[string]string
}

// Watch starts to guard a workdir, before any command runs in it. The agent must not be able to write record.
func Watch(dir string, repo Repository, home, record string) (*Guard, error) {
	if err := Recover(record); err != nil {
		return nil, err
	}
	g := &Guard{record: record, tree: tree{}, start: start{Roots: []string{dir}, Todo: map[string]string{}}}
	if repo.Common != "" && !realpath.Within(repo.Common, dir) {
		g.start.Roots = append(g.start.Roots, repo.Common)
	}
	g.search()
	// A repository inside the workdir that runs nothing stays free to be changed or removed, as builds do.
	c := controls{home: home, paths: repo.Controls(home)}
	for _, gitDir := range g.known.gitDirs {
		if len(g.dangersIn(gitDir)) > 0 {
			c.addGitDir(gitDir)
		}
		g.start.Todo[gitDir] = read(filepath.Join(gitDir, todoFile))
	}
	for _, pointer := range g.known.pointers {
		if g.leadsOut(pointer) {
			c.paths = append(c.paths, pointer)
		}
	}
	for _, path := range c.list() {
		if filepath.Base(path) == "hooks" && g.ours(path) && isGitDir(filepath.Dir(path)) {
			_ = os.Mkdir(path, 0o777) // most have it, and one that cannot be made counts as absent
		}
		switch {
		case !g.ours(path) || slices.Contains(g.start.Roots, path):
		case exists(path):
			g.start.Fixed = append(g.start.Fixed, path)
		default:
			g.start.Absent = append(g.start.Absent, path)
		}
	}
	var saved bytes.Buffer
	return g, errors.Join(gob.NewEncoder(&saved).Encode(g.start), os.WriteFile(record, saved.Bytes(), 0o600))
}

// Recover finishes the work of a guard that a crash cut short, if there was one.
func Recover(record string) error {
	saved, _ := os.ReadFile(record) // most often there is none
	g := &Guard{record: record, tree: tree{}}
	if whole := gob.NewDecoder(bytes.NewReader(saved)).Decode(&g.start) == nil; whole {
		return g.Close()
	}
	return nil // no command ran before the record was whole
}

// Fixed returns the paths that have to be read-only.
func (g *Guard) Fixed() []string { return g.start.Fixed }

// Folders is how many folders a Sweep looks at.
func (g *Guard) Folders() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.tree)
}

// Disabled returns the paths that were disabled since it was last called.
func (g *Guard) Disabled() (paths []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	paths, g.disabled = g.disabled, nil
	return paths
}

// Glance looks only at the controls that were absent, which is cheap enough to do while commands run.
func (g *Guard) Glance() (err error) {
	for _, path := range g.start.Absent {
		// A link that has appeared on the way is as bad as the file.
		_, links := realpath.Trace(path)
		for link := range links {
			err = errors.Join(err, g.disable(danger{path: link}))
		}
		if exists(path) {
			err = errors.Join(err, g.disable(danger{path: path}))
		}
	}
	return err
}

// Sweep looks through the whole workdir.
func (g *Guard) Sweep() error {
	err := g.Glance()
	known := g.search()
	for _, pointer := range known.pointers {
		if g.leadsOut(pointer) {
			err = errors.Join(err, g.disable(danger{path: pointer}))
		}
	}
	for _, gitDir := range known.gitDirs {
		for _, d := range g.dangersIn(gitDir) {
			err = errors.Join(err, g.disable(d))
		}
	}
	return err
}

const todoFile = "rebase-merge/git-rebase-todo"

var execLine = regexp.MustCompile(`(?m)^\s*(x|exec)\s.*\n?`)

// Close sweeps for the last time. Call it when no command is left. A rebase that the agent leaves
// unfinished then loses the commands that "git rebase --continue" would run.
func (g *Guard) Close() error {
	err := g.Sweep()
	for _, gitDir := range g.known.gitDirs {
		path := filepath.Join(gitDir, todoFile)
		todo := read(path)
		safe := execLine.ReplaceAllStringFunc(todo, func(line string) string {
			if slices.Contains(execLine.FindAllString(g.start.Todo[gitDir], -1), line) {
				return line
			}
			return ""
		})
		if safe != todo || len(todo) == maxFileBytes {
			err = errors.Join(err, g.disable(danger{path, safe}))
		}
	}
	if err != nil {
		return err // and the record stays, for another try
	}
	return os.RemoveAll(g.record)
}

func (g *Guard) search() places {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.known = places{}
	for _, root := range g.start.Roots {
		g.tree.search(root, &g.known)
	}
	return g.known
}

func (g *Guard) ours(path string) bool { return realpath.Within(path, g.start.Roots...) }

// leadsOut reports whether a pointer sends git where the guard does not look, such as the agent's private home.
func (g *Guard) leadsOut(pointer string) bool {
	return !g.ours(gitDirOf(pointer)) || len(read(pointer)) == maxFileBytes || strings.Contains(read(pointer), "\x00")
}

// danger is a path to disable, and the text of a file to put in its place, if any.
type danger struct{ path, safe string }

func (g *Guard) dangersIn(gitDir string) (found []danger) {
	ours := func(path string) bool { return g.ours(realpath.Of(from(gitDir, path))) }
	for _, name := range []string{"config", "config.worktree"} {
		path := filepath.Join(gitDir, name)
		info, err := os.Lstat(path)
		if err != nil || slices.Contains(g.start.Fixed, path) {
			continue
		}
		if safe, whole := harmlessPart(read(path), ours); !whole || !info.Mode().IsRegular() || info.Mode()&0o400 == 0 {
			found = append(found, danger{path, safe})
		}
	}
	hooks := filepath.Join(gitDir, "hooks")
	entries, _ := os.ReadDir(hooks)
	if realpath.Of(hooks) != hooks || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".sample") }) {
		found = append(found, danger{path: hooks})
	}
	// Git writes just this for a worktree. The folder that it names is swept in its turn.
	common, path := commonOf(gitDir), filepath.Join(gitDir, "commondir")
	if exists(path) && (common == gitDir || !isGitDir(common) || !g.ours(common) || realpath.Of(path) != path || read(path) != "../..\n") {
		found = append(found, danger{path: path})
	}
	return found
}

// disable works through a root, so that a link which a running command swaps in leads nowhere else.
func (g *Guard) disable(d danger) error {
	at := slices.IndexFunc(g.start.Roots, func(root string) bool { return realpath.Within(d.path, root) })
	if at < 0 || realpath.Within(d.path, g.start.Fixed...) {
		return nil
	}
	root, err := os.OpenRoot(g.start.Roots[at])
	if err != nil {
		return err
	}
	defer root.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	name, _ := filepath.Rel(root.Name(), d.path)
	if info, err := root.Stat(filepath.Dir(name)); err == nil && info.Mode()&0o200 == 0 {
		_ = root.Chmod(filepath.Dir(name), info.Mode()|0o200) // or the rename says why not
	}
	aside := name + ".disabled"
	if exists(root.Name(), aside) {
		aside += "-" + strings.ToLower(rand.Text()[:6])
	}
	if err := root.Rename(name, aside); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !slices.Contains(g.disabled, d.path) {
		g.disabled = append(g.disabled, d.path)
	}
	if d.safe == "" {
		return nil
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(d.safe)
	return errors.Join(err, file.Close())
}
