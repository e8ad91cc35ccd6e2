package usergit

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/watch"
)

// Guard disables what appears in a workdir while commands run, if it would make git run something.
// It deletes nothing, since the user may be at work there too: it adds ".disabled" to the name.
// What appears while no command runs is the user's. It is not safe for concurrent use.
type Guard struct {
	record *os.File
	state  state

	// finders has one for each root, unless the guard is only finishing another's work.
	finders  []*watch.Finder
	known    places
	disabled []string
}

// state is kept in the record until the guard's work is done, because after a crash the user's
// own hooks could not be told from the agent's.
type state struct {
	// Roots are the folders that the agent can write.
	Roots []string
	// Fixed are the controls that exist, which the sandbox has to keep read-only, and Absent the others.
	Fixed, Absent []string
	// Swept says that no command has run since the last sweep.
	Swept bool
	// Todo holds the commands that the user's rebases have yet to run, and Planted the agent's, by git folder.
	Todo, Planted map[string]string
}

// Watch starts to guard a workdir, before any command runs in it. The agent must not be able to write record.
func Watch(dir string, repo Repository, home, record string) (g *Guard, err error) {
	if err := Recover(record); err != nil {
		return nil, err
	}
	g = &Guard{state: state{Roots: []string{dir}, Swept: true}}
	if repo.Common != "" && !realpath.Within(repo.Common, dir) {
		g.state.Roots = append(g.state.Roots, repo.Common)
	}
	for _, root := range g.state.Roots {
		g.finders = append(g.finders, search.In(root))
	}
	g.search()
	// A repository inside the workdir that runs nothing stays free to be changed or removed, as builds do.
	c := controls{home: home, paths: repo.Controls(home)}
	for _, gitDir := range g.known.gitDirs {
		if len(g.dangersIn(gitDir)) > 0 {
			c.addGitDir(gitDir)
		}
	}
	for _, pointer := range g.known.pointers {
		if g.leadsOut(pointer) {
			c.paths = append(c.paths, pointer)
		}
	}
	for _, path := range c.list() {
		if g.ours(path) && getsCopyOfHooks(path) {
			_ = os.Mkdir(path, 0o777) // most have it, and one that cannot be made counts as absent
		}
		switch {
		case !g.ours(path) || slices.Contains(g.state.Roots, path):
		case exists(path):
			g.state.Fixed = append(g.state.Fixed, path)
		default:
			g.state.Absent = append(g.state.Absent, path)
		}
	}
	g.record, err = os.OpenFile(record, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	return g, err
}

// Recover finishes the work of a guard that a crash cut short, if there was one.
func Recover(record string) error {
	file, err := os.OpenFile(record, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return load(file).Close()
}

// Finish is Recover for a process that has outlived the node, and was given the Record.
func Finish(record *os.File) error { return load(record).finish() }

// load finds nothing to do in a record that is not whole, since it is only written while no command runs.
func load(record *os.File) *Guard {
	g := &Guard{record: record}
	if gob.NewDecoder(io.NewSectionReader(record, 0, math.MaxInt64)).Decode(&g.state) != nil {
		g.state = state{Swept: true}
	}
	return g
}

func (g *Guard) save() error {
	var saved bytes.Buffer
	err := gob.NewEncoder(&saved).Encode(g.state)
	if err == nil {
		_, err = g.record.WriteAt(saved.Bytes(), 0)
	}
	return err
}

// Record is the open file that says what the guard has yet to do.
func (g *Guard) Record() *os.File { return g.record }

// Fixed returns the paths that have to be read-only.
func (g *Guard) Fixed() []string { return g.state.Fixed }

// Absent returns the paths that Glance looks at.
func (g *Guard) Absent() []string { return g.state.Absent }

// Disabled returns the paths that were disabled since it was last called.
func (g *Guard) Disabled() (paths []string) {
	paths, g.disabled = g.disabled, nil
	return paths
}

// Outdated reports whether the user has added something that git runs since the last command.
// It takes a new Guard to protect that, and this one would disable it.
func (g *Guard) Outdated() bool {
	if !g.state.Swept {
		return false
	}
	g.search()
	return len(g.appeared())+len(g.dangers()) > 0
}

// Begin comes before each command.
func (g *Guard) Begin() error {
	if !g.state.Swept {
		return nil
	}
	g.state.Swept, g.state.Todo = false, g.rebaseCommands(g.state.Planted)
	err := g.save()
	g.state.Swept = err != nil // and so the command does not start
	return err
}

// Glance looks only at the controls that were absent, which is cheap enough to do while commands run.
func (g *Guard) Glance() error { return g.disableAll(g.appeared()) }

// Sweep looks through the whole workdir. last says that no process of the agent's is left.
func (g *Guard) Sweep(last bool) error {
	err := g.Glance()
	g.search()
	if err = errors.Join(err, g.disableAll(g.dangers())); err != nil || !last {
		return err
	}
	g.state.Swept, g.state.Planted = true, g.rebaseCommands(g.state.Todo)
	return g.save()
}

// Close ends the guard. Call it when no command is left.
func (g *Guard) Close() error {
	defer g.record.Close()
	if err := g.finish(); err != nil {
		return err // and the record stays, for another try
	}
	own, _ := g.record.Stat()
	if now, _ := os.Stat(g.record.Name()); !os.SameFile(own, now) { // the next guard has begun
		return nil
	}
	return os.Remove(g.record.Name())
}

func (g *Guard) finish() error {
	if !g.state.Swept {
		if err := g.Sweep(true); err != nil {
			return err
		}
	}
	if err := g.disableAll(g.unfinishedRebases()); err != nil {
		return err
	}
	return g.record.Truncate(0)
}

func (g *Guard) search() {
	g.known = places{}
	for i, root := range g.state.Roots {
		if g.finders == nil {
			g.known.add(root, search.Once(root))
		} else {
			g.known.add(root, g.finders[i].Find())
		}
	}
}

// getsCopyOfHooks holds for the folders that installers write their hooks to.
func getsCopyOfHooks(path string) bool {
	name := filepath.Base(path)
	return name == "hooks" && isGitDir(filepath.Dir(path)) || name == huskysHooks
}
