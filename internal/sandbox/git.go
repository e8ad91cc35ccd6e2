package sandbox

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usergit"
	"harness-node/internal/sandbox/watch"
)

// glanceTime is how often the user's git folder is looked at while commands run, if the kernel tells of no change.
const glanceTime = 50 * time.Millisecond

// repositoryOf returns the repository that a command may use, and the mounts that show it:
// the checkout to read, and the git folder to commit in. A copy of a workdir can only read them.
func repositoryOf(c Command, h host) (repo usergit.Repository, mounts []jail.Mount) {
	if !c.Workdir && c.Original == "" {
		return repo, nil
	}
	repo = usergit.Find(cmp.Or(c.Original, c.Dir), h.home)
	holdsHidden := slices.ContainsFunc(h.hidden, func(path string) bool { return realpath.Within(path, repo.Common) })
	if repo.Common == "" || holdsHidden {
		return usergit.Repository{}, nil
	}
	kind := jail.Writable
	if c.Original != "" {
		kind = jail.ReadOnly
	}
	checkout := []string{repo.Checkout}
	return repo, append(readOnlyMounts(checkout, h.hidden, nil), binds(kind, repo.Common)...)
}

// gitGuard is the protection of the user's git in one box.
type gitGuard struct {
	box    *box
	log    *slog.Logger
	copies usergit.Copies
	// watches are those of the folders that hold controls. They ring the bell.
	watches []*watch.Set
	bell    chan struct{}

	mu sync.Mutex
	// guard is nil once the box has ended.
	guard   *usergit.Guard
	running int
	// found says what each read-only path was when the box was built, and pinned when it was last made read-only.
	found, pinned map[string]os.FileInfo
	// bare are the pinned paths that have yet to get the session's copy, and covered those that have got it.
	bare, covered []string
	// disabled and killed are what the model has yet to be told.
	disabled []string
	killed   bool
}

const (
	notDisabled = "what an agent left for git to run could not be disabled"
	ownSettings = "changes to git's settings, such as remotes and upstreams, hold for this session only; the user's git does not see them"
)

// GuardRecord is the file from which Recover works.
func GuardRecord(private string) string { return filepath.Join(private, "git-guard") }

// guardGit starts before the jail, so that it ends after the jail's last process.
func (s *Sandbox) guardGit(b *box, c Command) error {
	guard, err := usergit.Watch(c.Dir, b.view.repo, s.host().home, GuardRecord(c.Private))
	if err != nil {
		return fmt.Errorf("protecting the workdir's git: %w", err)
	}
	g := &gitGuard{guard: guard, box: b, log: s.Logger, pinned: map[string]os.FileInfo{}, bell: make(chan struct{}, 1)}
	g.copies = usergit.Copies{Home: HomeDir(c.Private), HomeInside: b.view.Home}
	g.bare = g.replaced()
	g.found = maps.Clone(g.pinned)
	folders := map[string]bool{}
	for _, path := range slices.Concat(guard.Fixed(), guard.Absent()) {
		folders[filepath.Dir(path)] = true
	}
	for folder := range folders {
		g.watches = append(g.watches, watch.Ringing(folder, g.bell))
	}
	b.git = g
	b.onClose(g.close)
	return nil
}

func (g *gitGuard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.report(g.guard.Close())
	g.guard = nil
	for _, w := range g.watches {
		w.Rest()
	}
}

// fits is false once the user has changed what git runs. No command is running then, so a new box
// can protect that as it does all that it finds.
func (g *gitGuard) fits() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.guard == nil || g.running > 0 {
		return g.guard != nil
	}
	for path, was := range g.found {
		if now, err := os.Lstat(path); err != nil || !os.SameFile(now, was) || !now.ModTime().Equal(was.ModTime()) {
			return false
		}
	}
	return !g.guard.Outdated()
}

// replaced returns the fixed paths that are not the files they were. Git saves a file by
// renaming a new one over it, and when the user's git does, the kernel drops the mount on the old.
func (g *gitGuard) replaced() (paths []string) {
	for _, path := range g.guard.Fixed() {
		if now, err := os.Lstat(path); err == nil && !os.SameFile(now, g.pinned[path]) && !insideAny(path, g.covered) {
			g.pinned[path], paths = now, append(paths, path)
		}
	}
	return paths
}

// glance does what cannot wait until a command ends.
func (g *gitGuard) glance() {
	for _, w := range g.watches {
		if _, all := w.Changed(); all {
			w.AddFolder(".")
		}
	}
	if paths := g.replaced(); len(paths) > 0 && g.box.jail.Pin(paths) != nil {
		g.box.jail.KillAll()
		clear(g.pinned) // to try again
	} else {
		g.showCopies(append(g.bare, paths...))
		g.bare = nil
	}
	// Nothing has a reason to add a commondir, and a command that went on could add it again and again.
	if slices.ContainsFunc(g.report(g.guard.Glance()), func(path string) bool { return filepath.Base(path) == "commondir" }) {
		g.box.jail.KillAll()
		g.killed = true
		g.report(g.guard.Glance())
	}
}

// showCopies lays the session's copies over pinned paths. Where that fails, the pin still holds.
func (g *gitGuard) showCopies(pinned []string) {
	for _, path := range pinned {
		standIn, err := g.copies.Make(path)
		if err == nil && standIn != "" {
			if err = g.box.jail.Show(standIn, path); err == nil {
				g.covered = append(g.covered, path)
			}
		}
		if err != nil {
			g.log.Warn("a session got no copy of git's settings or hooks, so they are read-only", "path", path, "error", err)
		}
	}
}

// during guards while a command runs. The function that it returns ends that, and says what the model has to know.
func (g *gitGuard) during() (end func() (note string), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.guard == nil {
		return nil, jail.ErrEnded
	} else if err := g.guard.Begin(); err != nil {
		return nil, fmt.Errorf("protecting the workdir's git: %w", err)
	}
	g.running++
	g.glance()
	settings, done := g.copies.Settings(), make(chan struct{})
	go g.patrol(done)
	return func() string {
		close(done)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.running--; g.guard != nil {
			g.glance()
			g.report(g.guard.Sweep(g.running == 0 && g.box.jail.KillAll()))
		}
		if len(g.disabled) == 0 && g.copies.Settings() != settings {
			return ownSettings
		}
		return g.takeNote()
	}, nil
}

func (g *gitGuard) patrol(done <-chan struct{}) {
	for ticks := time.Tick(glanceTime); ; {
		select {
		case <-ticks:
		case <-g.bell:
		case <-done:
			return
		}
		g.mu.Lock()
		if g.guard != nil && g.running > 0 {
			g.glance()
		}
		g.mu.Unlock()
	}
}

// Recover disables what the commands of a Private folder left for the user's git to run, if a
// crash kept that from being done. None of them may be running.
func (s *Sandbox) Recover(private string) {
	if err := usergit.Recover(GuardRecord(private)); err != nil {
		s.Logger.Error(notDisabled, "error", err)
	}
}

// report logs what the guard has just done, and returns the paths that it disabled.
func (g *gitGuard) report(err error) (paths []string) {
	if err != nil {
		g.log.Error(notDisabled, "workdir", g.box.view.Workspace, "error", err)
	}
	if paths = g.guard.Disabled(); len(paths) > 0 {
		g.log.Warn("disabled what an agent left for git to run", "paths", paths)
	}
	for _, path := range paths {
		if len(g.disabled) < 5 && !slices.Contains(g.disabled, path) {
			g.disabled = append(g.disabled, path)
		}
	}
	return paths
}

func (g *gitGuard) takeNote() (note string) {
	if len(g.disabled) > 0 {
		note = fmt.Sprintf("the sandbox disabled %s, because the user's git would run what it names; the original now ends in .disabled", strings.Join(g.disabled, ", "))
	}
	if g.killed {
		note += "; the session's commands were killed for it"
	}
	g.disabled, g.killed = nil, false
	return note
}
