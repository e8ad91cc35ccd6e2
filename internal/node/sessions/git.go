package sessions

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/semaphore"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/node/store"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// maxSetupBytes is well below what Linux takes in one argument.
const maxSetupBytes = 64 << 10

// checkGitTerms refuses a ref, a setup or a push that cannot work, whatever the repository holds.
func checkGitTerms(asked client.Submission) error {
	switch setup := asked.Setup; {
	case asked.Repo == "" && asked.Ref != "":
		return request.Invalid("ref: needs a repo")
	case asked.Repo == "" && asked.Push != "":
		return request.Invalid("push: needs a repo")
	case len(setup) > maxSetupBytes || strings.ContainsRune(setup, 0) || setup != "" && strings.TrimSpace(setup) == "":
		return request.Invalid("setup: must be a command of at most %d bytes, with no NUL character", maxSetupBytes)
	}
	return cmp.Or(workspace.CheckRef("ref", asked.Ref), workspace.CheckBranch(asked.Push, asked.Ref))
}

// clone makes a workspace. One with a repository waits until fewer than actors.MaxClones others are being made.
func (s *Service) clone(ctx context.Context, id string, recipe workspace.Recipe) (workspace.Made, error) {
	if recipe.Repo != "" {
		s.gitBounded.Do(s.boundGit)
		if err := s.clones.Acquire(ctx, 1); err != nil {
			return workspace.Made{}, err
		}
		defer s.clones.Release(1)
	}
	return s.Workspaces.Make(ctx, id, recipe)
}

// boundGit counts pushes apart from clones, so that finished work never waits for a long setup.
func (s *Service) boundGit() {
	s.clones, s.pushes = semaphore.NewWeighted(int64(actors.MaxClones())), semaphore.NewWeighted(int64(actors.MaxClones()))
}

// Push brings a session's changes to its branch.
func (f *Family) Push(ctx context.Context, id string, push session.Push) (commit string, err error) {
	s := f.service()
	if push.Repo, err = s.withLogin(ctx, id, push.Repo); err != nil {
		return "", err
	}
	s.gitBounded.Do(s.boundGit)
	if err := s.pushes.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer s.pushes.Release(1)
	commit, err = s.Workspaces.Push(ctx, id, push)
	return commit, retryIfPassing(err)
}

// withLogin gives a session's repository as it was submitted.
func (s *Service) withLogin(ctx context.Context, id, repo string) (string, error) {
	submitted, err := s.Store.GetObject(ctx, id, store.LoginObject)
	if errors.Is(err, journal.ErrNotFound) {
		return repo, nil
	}
	return string(submitted), err
}

// retryIfPassing keeps a failure of git that may pass from pausing the goal.
func retryIfPassing(err error) error {
	if err != nil && workspace.MayPass(err) {
		return refusal.New(refusal.Unavailable, "%v", err)
	}
	return err
}
