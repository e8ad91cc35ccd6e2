package usergit

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/sandbox/realpath"
)

// appeared returns the controls that were absent and now exist. A link on the way is as bad as the file.
func (g *Guard) appeared() (found []danger) {
	for _, path := range g.state.Absent {
		_, links := realpath.Trace(path)
		for link := range links {
			found = append(found, danger{path: link})
		}
		if exists(path) {
			found = append(found, danger{path: path})
		}
	}
	return g.unfixed(found)
}

// dangers returns what would make git run something in the places that are known.
func (g *Guard) dangers() (found []danger) {
	for _, pointer := range g.known.pointers {
		if g.leadsOut(pointer) {
			found = append(found, danger{path: pointer})
		}
	}
	for _, gitDir := range g.known.gitDirs {
		found = append(found, g.dangersIn(gitDir)...)
	}
	return g.unfixed(found)
}

// unfixed leaves out what is the user's, or beyond the agent's reach.
func (g *Guard) unfixed(found []danger) []danger {
	return slices.DeleteFunc(found, func(d danger) bool { return !g.ours(d.path) || realpath.Within(d.path, g.state.Fixed...) })
}

func (g *Guard) ours(path string) bool { return realpath.Within(path, g.state.Roots...) }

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
		if err != nil || slices.Contains(g.state.Fixed, path) {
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

func (g *Guard) disableAll(found []danger) (err error) {
	for _, d := range g.unfixed(found) {
		err = errors.Join(err, g.disable(d))
	}
	return err
}

// disable works through a root, so that a link which a running command swaps in leads nowhere else.
func (g *Guard) disable(d danger) error {
	at := slices.IndexFunc(g.state.Roots, func(root string) bool { return realpath.Within(d.path, root) })
	root, err := os.OpenRoot(g.state.Roots[at])
	if err != nil {
		return err
	}
	defer root.Close()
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
