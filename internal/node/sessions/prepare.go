package sessions

import (
	"context"

	"harness-node/events"
	"harness-node/internal/node/store"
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
	var checkout events.Checkout
	if err == nil {
		checkout, err = s.makeFiles(ctx, id, &setup, earlier)
	}
	model := setup.Model
	if setup.Submission.DefaultModel {
		model = ""
	}
	if err == nil {
		err = s.readWorkspace(ctx, id, &setup, model)
	}
	return events.SessionPrepared{
		Model: setup.Model, Base: setup.Base, System: setup.System, Tools: setup.Tools, Project: setup.Project, Checkout: checkout, Briefing: briefing(earlier),
	}, retryIfPassing(err)
}

// makeFiles gives a session its first files, and leaves those of a managed workspace in its folder on this node.
func (s *Service) makeFiles(ctx context.Context, id string, setup *events.SessionCreated, earlier []earlierGoal) (checkout events.Checkout, err error) {
	switch {
	case setup.Repo == "" && setup.Base == "" && setup.SetupCommand == "":
		return checkout, nil
	case setup.Workdir != "":
		return checkout, s.Workspaces.SetUpWorkdir(ctx, id, setup.Place, setup.SetupCommand)
	}
	if err := s.Workspaces.Remove(id); err != nil {
		return checkout, err
	}
	sources, err := s.sourcesAmong(ctx, earlier, setup)
	if err != nil {
		return checkout, err
	}
	if len(sources) > 0 || setup.Base != "" { // one with a base was forked before it started
		return s.takeFiles(ctx, id, setup, sources)
	}
	made, err := s.makeAnew(ctx, id, setup, setup.Ref)
	setup.Base = made.Base
	return events.Checkout{Ref: setup.Ref, Commit: made.Commit}, err
}

func (s *Service) makeAnew(ctx context.Context, id string, setup *events.SessionCreated, ref string) (workspace.Made, error) {
	repo, err := s.withLogin(ctx, id, setup.Repo)
	if err != nil {
		return workspace.Made{}, err
	}
	return s.clone(ctx, id, workspace.Recipe{Repo: repo, Ref: ref, Setup: setup.SetupCommand, Submitter: setup.Submitter})
}

// takeFiles starts a session from files that others have made. Those may have been through its
// setup already, which need not bear a second run. It then runs on a fresh clone instead, for the
// sake of what it puts into the home folder.
func (s *Service) takeFiles(ctx context.Context, id string, setup *events.SessionCreated, sources []earlierGoal) (checkout events.Checkout, err error) {
	command := setup.SetupCommand
	if len(sources) > 0 {
		checkout, err = s.checkoutAfter(ctx, sources)
		if err == nil && command != "" && command == sources[0].setup.SetupCommand {
			_, err = s.makeAnew(ctx, id, setup, checkout.Ref)
			command = ""
		}
	}
	if err == nil {
		err = s.combine(ctx, id, setup, sources)
	}
	if err == nil {
		setup.Base, err = s.Workspaces.SetUp(ctx, id, setup.Base, command)
	}
	return checkout, err
}

// Prepared deletes the login that a session was cloned with, now that no further try can need it.
func (f *Family) Prepared(ctx context.Context, id string) {
	s := f.service()
	if _, err := s.Store.GetObject(ctx, id, store.LoginObject); err == nil {
		_ = s.Store.DeleteObject(ctx, id, store.LoginObject) // else it goes with its session
	}
}
