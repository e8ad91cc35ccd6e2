package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	core "harness-node/actors/session"
	"harness-node/internal/refusal"
)

const (
	defaultGitName  = "harness-node"
	defaultGitEmail = "harness-node@localhost"
	// searchDepth is how far down a branch a session looks for its own commit.
	searchDepth = "--depth=100"
	// sha256Digits is the length of an ID in a repository that uses SHA-256.
	sha256Digits = 64
)

// push is one try to bring a session's changes to its branch. It works in a repository of its
// own, filled from the server and from checkpoints, so nothing in the session's .git has any say.
type push struct {
	core.Push
	manager            *Manager
	sessionID, scratch string
	to                 source
}

// Push commits a session's changes and pushes them. It returns the commit, or "" if nothing has
// changed. A branch that holds those changes already is left alone, so it is safe to repeat.
func (m *Manager) Push(ctx context.Context, sessionID string, task core.Push) (commit string, err error) {
	to, err := m.source(task.Repo)
	if err != nil {
		return "", err
	}
	scratch, discard, err := m.gitScratch()
	if err != nil {
		return "", err
	}
	defer discard()
	commit, err = push{task, m, sessionID, scratch, to}.run(ctx)
	return commit, to.explain(err, "push: cannot push %s to %s", task.Branch, to.address)
}

func (p push) run(ctx context.Context) (string, error) {
	if err := p.fetchStart(ctx); err != nil {
		return "", err
	}
	before, after, err := p.writeTrees(ctx)
	if err != nil {
		return "", err
	}
	found, err := p.look(ctx)
	switch {
	case err != nil:
		return "", err
	case found.ownTree == after:
		return found.own, nil
	case found.own == "" && after == before:
		return "", nil
	case found.own == "" && found.tip != "":
		return "", gitFailure("[rejected] the branch exists, and this session did not make it; take the changes from the session's diff, or free the name and resume the goal")
	case found.own != found.tip:
		return "", gitFailure("[rejected] someone else has added to the branch; take the changes from the session's diff, or free the name and resume the goal")
	}
	commit, err := p.commit(ctx, after, cmp.Or(found.tip, p.Checkout.Commit))
	if err != nil {
		return "", err
	}
	// The lease forces nothing, as the commit descends from the tip. It is the one way to have
	// the server refuse if the branch has appeared or moved since it was looked at.
	c := p.to.command("push", "--quiet", "--force-with-lease="+p.ref()+":"+found.tip, "--", p.to.address, commit+":"+p.ref())
	c.Read, c.Write = nil, c.Read
	if err = p.manager.runGit(ctx, p.scratch, c); err != nil {
		// The answer may have been lost, or the session's last owner may have been quicker.
		if found, _ := p.look(ctx); found.ownTree == after {
			return found.own, nil
		}
	}
	return commit, err
}

func (p push) ref() string { return "refs/heads/" + p.Branch }

func (p push) git(ctx context.Context, args ...string) (string, error) {
	return p.manager.git(ctx, p.scratch, args...)
}

func (p push) fetch(ctx context.Context, option string, refs ...string) error {
	return p.manager.runGit(ctx, p.scratch, p.to.command(append([]string{"fetch", "--quiet", "--no-auto-gc", option, "--", p.to.address}, refs...)...))
}

// fetchStart makes the repository, with the commit that the session began from.
func (p push) fetchStart(ctx context.Context) error {
	format := "sha1"
	if len(p.Checkout.Commit) == sha256Digits {
		format = "sha256"
	}
	if _, err := p.git(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil || p.Checkout.Commit == "" {
		return err
	}
	err := p.fetch(ctx, "--depth=1", p.Checkout.Commit)
	if errors.As(err, new(gitFailure)) && !MayPass(err) { // an old server gives out only what a name leads to
		if p.fetch(ctx, "--tags", "refs/heads/*:refs/all/*") == nil {
			_, err = p.git(ctx, "cat-file", "-e", p.Checkout.Commit+"^{commit}")
		}
	}
	return err
}

// branch is what the server has. All is empty if it lacks the branch.
type branch struct {
	tip string
	// own is the session's latest commit there, if it has one.
	own, ownTree string
}

func (p push) look(ctx context.Context) (found branch, err error) {
	listed, err := p.manager.gitOutput(ctx, p.scratch, p.to.command("ls-remote", "--", p.to.address, p.ref()))
	if err != nil || !strings.Contains(listed+"\n", "\t"+p.ref()+"\n") {
		return found, err
	}
	if err := p.fetch(ctx, searchDepth, p.ref()); err != nil {
		return found, err
	}
	if found.tip, err = p.git(ctx, "rev-parse", "FETCH_HEAD"); err != nil {
		return found, err
	}
	marked, err := p.git(ctx, "log", "--format=%H %T", "--max-count=1", "--fixed-strings", "--grep="+p.trailer(), found.tip, "--")
	found.own, found.ownTree, _ = strings.Cut(marked, " ")
	return found, err
}

// trailer marks the session's own commits. The journal cannot name them, since a crash may come between a push and its event.
func (p push) trailer() string {
	return "Harness-Session: " + p.sessionID + " " + p.Created.UTC().Format("2006-01-02T15:04:05.000Z")
}

func (p push) commit(ctx context.Context, tree, parent string) (string, error) {
	who := p.manager.gitConfig
	c := gitCommand("-c", "user.name="+cmp.Or(who.Name, defaultGitName), "-c", "user.email="+cmp.Or(who.Email, defaultGitEmail), "commit-tree", tree)
	if parent != "" {
		c.Argv = append(c.Argv, "-p", parent)
	}
	c.Stdin = strings.NewReader(fmt.Sprintf("%s\n\n%s\n", p.Message, p.trailer()))
	return p.manager.gitOutput(ctx, p.scratch, c)
}

// CheckBranch refuses a "push" that could never succeed. It may be empty.
func CheckBranch(branch, ref string) error {
	switch {
	case branch == "HEAD" || strings.HasPrefix(branch, "refs/"):
		return refusal.New(refusal.Invalid, "push: must be the plain name of a branch, not %.80q", branch)
	case branch != "" && branch == ref:
		return refusal.New(refusal.Invalid, "push: must be a new branch, and not the same as ref")
	}
	return CheckRef("push", branch)
}
