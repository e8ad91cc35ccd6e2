package sandbox

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usergit"
)

const (
	// glanceTime is how often the user's git folder is looked at while commands run.
	glanceTime = 50 * time.Millisecond
	// quickSweep is the most folders whose sweep a command's result waits for.
	quickSweep = 1000
)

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
	*usergit.Guard
	box    *box
	log    *slog.Logger
	copies usergit.Copies

	mu sync.Mutex
	// pinned says which file each read-only path was when it was made so.
	pinned map[string]os.FileInfo
	// bare are the pinned paths that have yet to get the session's copy, and covered those that have got it.
	bare, covered []string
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
	b.git = &gitGuard{Guard: guard, box: b, log: s.Logger, pinned: map[string]os.FileInfo{}}
	b.git.copies = usergit.Copies{Home: HomeDir(c.Private), HomeInside: b.view.Home}
	b.git.bare = b.git.replaced()
	b.onClose(func() { b.git.report(guard.Close()) })
	return nil
}

// replaced returns the fixed paths that are not the files they were. Git saves a file by
// renaming a new one over it, and when the user's git does, the kernel drops the mount on the old.
func (g *gitGuard) replaced() (paths []string) {
	for _, path := range g.Fixed() {
		if now, err := os.Lstat(path); err == nil && !os.SameFile(now, g.pinned[path]) && !insideAny(path, g.covered) {
			g.pinned[path], paths = now, append(paths, path)
		}
	}
	return paths
}

func (g *gitGuard) glance() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if paths := g.replaced(); len(paths) > 0 && g.box.jail.Pin(paths) != nil {
		g.box.jail.KillAll()
		clear(g.pinned) // to try again
	} else {
		g.showCopies(append(g.bare, paths...))
		g.bare = nil
	}
	if err := g.Glance(); err != nil {
		g.report(err)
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
func (g *gitGuard) during() (end func() (note string)) {
	g.glance()
	settings := g.copies.Settings()
	ticker, done := time.NewTicker(glanceTime), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				g.glance()
			case <-done:
				return
			}
		}
	}()
	return func() string {
		ticker.Stop()
		close(done)
		var note string
		if g.copies.Settings() != settings {
			note = ownSettings
		}
		if g.glance(); g.Folders() <= quickSweep {
			return cmp.Or(g.report(g.Sweep()), note)
		}
		go func() {
			if err := g.Sweep(); err != nil {
				g.report(err)
			}
		}()
		return cmp.Or(g.report(nil), note)
	}
}

// Recover disables what the commands of a Private folder left for the user's git to run, if a
// crash kept that from being done. None of them may be running.
func (s *Sandbox) Recover(private string) {
	if err := usergit.Recover(GuardRecord(private)); err != nil {
		s.Logger.Error(notDisabled, "error", err)
	}
}

func (g *gitGuard) report(err error) (note string) {
	if err != nil {
		g.log.Error(notDisabled, "workdir", g.box.view.Workspace, "error", err)
	}
	paths := g.Disabled()
	if len(paths) == 0 {
		return ""
	}
	g.log.Warn("disabled what an agent left for git to run", "paths", paths)
	return fmt.Sprintf("the sandbox disabled %s, because the user's git would run what it names; the original now ends in .disabled",
		strings.Join(paths[:min(len(paths), 5)], ", "))
}
