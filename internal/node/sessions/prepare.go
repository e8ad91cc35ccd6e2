package sessions

import (
	"context"
	"errors"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/store"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// Prepare makes the workspace of a submitted session that is about to start.
func (f *Family) Prepare(ctx context.Context, id string, setup events.SessionCreated) (events.SessionPrepared, error) {
	return f.service().prepare(ctx, id, setup)
}

// prepare may be called again after a crash or a failure, and then begins afresh. A refusal
// pauses the goal, and any other error is tried again.
func (s *Service) prepare(ctx context.Context, id string, setup events.SessionCreated) (events.SessionPrepared, error) {
	earlier, err := s.loadEarlier(ctx, setup.After)
	if err == nil {
		err = s.makeFiles(ctx, id, &setup, earlier)
	}
	model := setup.Model
	if setup.Submission.DefaultModel {
		model = ""
	}
	if err == nil {
		err = s.readWorkspace(ctx, id, &setup, model)
	}
	return events.SessionPrepared{
		Model: setup.Model, Base: setup.Base, System: setup.System, Tools: setup.Tools, Project: setup.Project, Briefing: briefing(earlier),
	}, err
}

// makeFiles gives a managed workspace its first files, and leaves them in its folder on this node.
func (s *Service) makeFiles(ctx context.Context, id string, setup *events.SessionCreated, earlier []earlierGoal) error {
	if setup.Repo == "" && setup.Base == "" {
		return nil
	}
	if err := s.Workspaces.Remove(id); err != nil {
		return err
	}
	sources, err := s.sourcesAmong(ctx, earlier, setup.Repo)
	switch {
	case err != nil:
		return err
	case len(sources) > 0:
		return s.combine(ctx, id, setup, sources)
	case setup.Base != "": // it was forked before it started
		return s.combine(ctx, id, setup, nil)
	}
	repo, err := s.Store.GetObject(ctx, id, store.LoginObject)
	if errors.Is(err, journal.ErrNotFound) {
		repo = []byte(setup.Repo)
	} else if err != nil {
		return err
	}
	if err = s.clone(ctx, id, setup, string(repo)); err != nil && workspace.MayPass(err) {
		return refusal.New(refusal.Unavailable, "%v", err)
	}
	return err
}

// Prepared deletes the login that a session was cloned with, now that no further try can need it.
func (f *Family) Prepared(ctx context.Context, id string) {
	s := f.service()
	if _, err := s.Store.GetObject(ctx, id, store.LoginObject); err == nil {
		_ = s.Store.DeleteObject(ctx, id, store.LoginObject) // else it goes with its session
	}
}
