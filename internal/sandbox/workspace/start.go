package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"harness-node/internal/sandbox"
)

// makeOnBase starts a session from the base for its recipe. The first session to ask builds that
// by starting in the usual way, while the others wait. If it fails, the next one tries.
//
// Each session asks the repository for its refs, and so proves its login and never starts from a stale commit.
func (m *Manager) makeOnBase(ctx context.Context, sessionID string, l *local, r Recipe) (made Made, err error) {
	refs, err := m.listRefs(ctx, r)
	if err != nil {
		return made, err
	}
	key := baseKey{r, tipsAmong(refs, r.Ref)}
	l.mu.Lock()
	o := m.bases.tie(l, key)
	l.mu.Unlock()
	if err := o.building.Acquire(ctx, 1); err != nil {
		return made, err
	}
	if o.built {
		o.building.Release(1)
		made, err = m.startFrom(ctx, sessionID, l, r, o, refs)
	} else {
		defer o.building.Release(1)
		made, err = m.makeAnew(ctx, sessionID, l, r)
		if err != nil || !strings.Contains(key.tips, made.Commit) && !isCommitName(r.Ref) { // the ref has moved meanwhile
			return made, err
		}
		o.built, o.made, o.refs = true, made, refs
		// Without fixed paths, what a setup has installed may work only where it is.
		if m.shareCache(ctx, l) == nil && (r.Setup == "" || m.sandbox.Mode() == sandbox.ModeOn) {
			_ = m.shareStart(ctx, l, o.base) // then each session makes its own
		}
	}
	if err == nil {
		l.untouched.Store(o)
		err = m.warm(ctx, l)
	}
	return made, err
}

func (m *Manager) listRefs(ctx context.Context, r Recipe) (refs string, err error) {
	err = m.withSource(r, func(from source, scratch string) error {
		args := []string{"ls-remote", "--symref", "--", from.address, "HEAD", "refs/heads/*", "refs/tags/*"}
		if r.Ref != "" {
			args = append(args, r.Ref)
		}
		refs, err = m.gitOutput(ctx, scratch, from.command(args...))
		return from.explain(err, "repo: cannot clone %s", from.address)
	})
	return refs, err
}

var isCommitName = regexp.MustCompile(`^[0-9a-f]{7,64}$`).MatchString

// tipsAmong picks the lines of git ls-remote that decide what is checked out. Other branches
// are left out, since goals push those all the time.
func tipsAmong(refs, ref string) string {
	var tips strings.Builder
	found := ref == "" || isCommitName(ref)
	for line := range strings.SplitSeq(refs, "\n") {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "^{}"), "\t")
		named := ref != "" && strings.HasSuffix("/"+name, "/"+ref)
		if found = found || named; named || name == "HEAD" {
			tips.WriteString(line + "\n")
		}
	}
	if !found {
		return refs
	}
	return tips.String()
}

// startFolders are those of a session's folder that a base's startPart has too.
func startFolders(dir string) []string {
	return []string{filesIn(dir), sandbox.HomeDir(privateIn(dir)), sandbox.TempDir(privateIn(dir))}
}

func copyStart(ctx context.Context, from, to string) error {
	err := os.MkdirAll(privateIn(to), 0o700)
	for i, folder := range startFolders(to) {
		if err == nil {
			err = copyFolder(ctx, startFolders(from)[i], folder)
		}
	}
	return err
}

func (m *Manager) shareStart(ctx context.Context, l *local, b base) error {
	return m.addCopy(b, startPart, func(to string) error { return copyStart(ctx, l.dir, to) })
}

// addCopy adds to a base what fill puts in a new folder.
func (m *Manager) addCopy(b base, kind string, fill func(dir string) error) error {
	scratch, discard, err := m.Scratch()
	if err != nil {
		return err
	}
	defer discard()
	if err := fill(scratch); err != nil {
		return err
	}
	bytes := sizeOf(scratch)
	m.bases.mu.Lock()
	defer m.bases.mu.Unlock()
	return b.add(kind, scratch, bytes)
}

// startFrom gives a session a copy of a base's files, in place of a clone and a setup.
func (m *Manager) startFrom(ctx context.Context, sessionID string, l *local, r Recipe, o *offer, refs string) (Made, error) {
	starts, _ := o.find(startPart)
	if len(starts) == 0 {
		return m.makeAnew(ctx, sessionID, l, r)
	}
	scratch, discard, err := m.Scratch()
	if err != nil {
		return Made{}, err
	}
	defer discard()
	if err := copyStart(ctx, starts[0], scratch); err != nil {
		return Made{}, err
	}
	if refs != o.refs {
		if err := m.refreshRefs(ctx, r, scratch); errors.As(err, new(gitFailure)) { // the setup may have removed .git
			return m.makeAnew(ctx, sessionID, l, r)
		} else if err != nil {
			return Made{}, err
		}
	}
	shared, err := m.link(ctx, sessionID, o, filesIn(starts[0]))
	if err != nil {
		return Made{}, err
	}
	t := newTracker(m.blobs(sessionID), m.limits, shared)
	if _, err := t.save(ctx, filesIn(scratch), scratch); err != nil {
		return Made{}, err
	}
	if err := l.adopt(filesIn(scratch), t); err != nil {
		return Made{}, err
	}
	return Made{t.saved.id(), o.made.Commit}, os.Rename(privateIn(scratch), privateIn(l.dir))
}

// refreshRefs brings the branches and tags in a copy of a base up to date. They come by way of
// a new clone, because a setup could have left a hook or a setting that catches the login.
func (m *Manager) refreshRefs(ctx context.Context, r Recipe, copied string) error {
	return m.withSource(r, func(from source, scratch string) error {
		if err := m.runGit(ctx, scratch, from.command("clone", "--quiet", "--no-local", "--bare", "--", from.address, ".")); err != nil {
			return err
		}
		fetch := gitCommand("-c", "core.hooksPath=/dev/null", "fetch", "--quiet", "--prune", "--no-write-fetch-head", "--no-recurse-submodules",
			"--no-auto-gc", filesIn(scratch), "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
		fetch.Read = []string{filesIn(scratch)}
		return m.runGit(ctx, copied, fetch)
	})
}

// Inherit lets a fork or a sub-goal start from the base of the session that it comes from, if this
// node has that. It gets the base's cache and home folder, and nothing that an agent has added.
func (m *Manager) Inherit(ctx context.Context, from, to string) {
	source, ok := readSharedCache(filepath.Join(m.dir, from))
	l := m.acquire(to)
	defer m.release(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !ok || source.Boot != bootID() || exists(l.dir) || os.MkdirAll(privateIn(l.dir), 0o700) != nil {
		return
	}
	// On any failure the session starts cold, as it would on another node.
	_ = m.bases.setCache(l, sharedCache{Base: source.Base, Boot: source.Boot})
	home := sandbox.HomeDir(privateIn(l.dir))
	if starts, _ := source.Base.find(startPart); len(starts) > 0 && copyFolder(ctx, sandbox.HomeDir(privateIn(starts[0])), home) != nil {
		_ = removeAll(home)
	}
}
