package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/excerpt"
)

// maxSetupOutput bounds how much of a failed setup's output is passed on.
const maxSetupOutput = 1500

// Recipe says what a managed workspace begins with. Any part may be empty.
type Recipe struct {
	// Repo may hold a login.
	Repo, Ref, Setup string
	// Submitter keeps bases apart, since whoever writes a check can write a base's cache.
	Submitter string
}

// Made is a workspace in which no agent has worked yet.
type Made struct {
	// Base is its checkpoint, and Commit the one that was checked out, if the repository has any.
	Base, Commit string
}

// Make gives a session its first files, and leaves them in its folder on this node.
// A session that has a folder already may have worked in it, so it has no part in a base.
func (m *Manager) Make(ctx context.Context, sessionID string, r Recipe) (Made, error) {
	l := m.acquire(sessionID)
	defer m.release(l)
	if r.Repo == "" || exists(l.dir) {
		return m.makeAnew(ctx, sessionID, sessionID, l, r)
	}
	return m.makeOnBase(ctx, sessionID, l, r)
}

// makeAnew stores the checkpoints under storeAs, which is the session's ID or that of a pool.
func (m *Manager) makeAnew(ctx context.Context, sessionID, storeAs string, l *local, r Recipe) (made Made, err error) {
	if r.Repo != "" {
		if made, err = m.clone(ctx, storeAs, l, r); err != nil {
			return made, err
		}
	}
	made.Base, err = m.SetUp(ctx, sessionID, made.Base, r.Setup)
	return made, err
}

func (m *Manager) clone(ctx context.Context, storeAs string, l *local, r Recipe) (made Made, err error) {
	err = m.withSource(r, func(from source, scratch string) error {
		if made.Commit, err = m.checkOut(ctx, scratch, from, r.Ref); err != nil {
			return err
		}
		m.settleIndex(ctx, scratch)
		t, err := m.saveWhole(ctx, storeAs, "repo", filesIn(scratch), scratch)
		if err != nil {
			return err
		}
		made.Base = t.saved.id()
		return m.adopt(l, filesIn(scratch), t)
	})
	return made, err
}

// withSource gives use the recipe's repository, and a folder in which to run git.
func (m *Manager) withSource(r Recipe, use func(from source, scratch string) error) error {
	from, err := m.source(r.Repo)
	if err != nil {
		return err
	}
	scratch, discard, err := m.gitScratch()
	if err != nil {
		return err
	}
	defer discard()
	return use(from, scratch)
}

// checkOut clones a repository into a scratch folder, and returns the commit that ref stands for.
func (m *Manager) checkOut(ctx context.Context, scratch string, from source, ref string) (commit string, err error) {
	// A local clone's hard links would let the agent change the source.
	if err := m.runGit(ctx, scratch, from.command("clone", "--quiet", "--no-local", "--", from.address, ".")); err != nil {
		return "", from.explain(err, "repo: cannot clone %s", from.address)
	}
	if ref != "" {
		// A clone lacks what is on no branch or tag, such as refs/pull/7/head.
		if _, err = m.git(ctx, scratch, "checkout", "--quiet", ref, "--"); errors.As(err, new(gitFailure)) {
			if err = m.runGit(ctx, scratch, from.command("fetch", "--quiet", "origin", ref)); err == nil {
				_, err = m.git(ctx, scratch, "checkout", "--quiet", "--detach", "FETCH_HEAD")
			}
		}
		if err != nil {
			return "", from.explain(err, "ref: cannot check out %s of %s", ref, from.address)
		}
	}
	commit, err = m.git(ctx, scratch, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--")
	return commit, from.explain(err, "repo: cannot read %s", from.address)
}

// settleIndex spares each git status in a clone the reading of all files. Git trusts its index only for
// a file that is older than the index by a whole second, and a checkout writes both within one.
func (m *Manager) settleIndex(ctx context.Context, scratch string) {
	earlier := time.Now().Add(-coarsestTick)
	_ = filepath.WalkDir(filesIn(scratch), func(path string, e fs.DirEntry, err error) error { // a failure costs only time
		if err == nil && e.IsDir() && e.Name() == ".git" {
			return fs.SkipDir
		} else if err == nil && e.Type().IsRegular() {
			_ = os.Chtimes(path, time.Time{}, earlier)
		}
		return nil
	})
	_, _ = m.git(ctx, scratch, "update-index", "-q", "--refresh")
}

// SetUp runs a command on a session's files as of a checkpoint, as it would run one of the
// agent's, and returns the checkpoint afterwards. An empty command does nothing.
func (m *Manager) SetUp(ctx context.Context, sessionID, checkpoint, command string) (string, error) {
	if command == "" {
		return checkpoint, nil
	}
	w, err := m.open(ctx, sessionID, events.Place{Base: checkpoint}, checkpoint)
	if err != nil {
		return "", err
	}
	defer w.Close()
	if err := w.setUp(ctx, command); err != nil {
		return "", err
	}
	m.sandbox.End(privateIn(w.local.dir)) // so that nothing is still writing
	after, err := w.present(ctx, nil, nil)
	if errors.Is(err, errTooMany) {
		return "", refusal.New(refusal.TooLarge, "setup: %v", err)
	}
	return cmp.Or(after, checkpoint), err
}

func (w *workspace) setUp(ctx context.Context, command string) error {
	output, passed, err := w.Runner.Check(ctx, command)
	if err != nil || passed {
		return err
	}
	return refusal.New(refusal.Invalid, "setup: the command failed: %s", excerpt.Ends(strings.TrimSpace(output.Whole()), maxSetupOutput, ""))
}
