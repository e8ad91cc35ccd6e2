package sessions

import (
	"cmp"
	"context"
	"slices"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// Create makes an idle session, with its workspace. The same idempotency key gives the same session.
func (s *Service) Create(ctx context.Context, to request.Target, asked client.NewSession) (*events.Session, error) {
	if err := request.CheckKey(to.Key); err != nil {
		return nil, err
	}
	if to.Key == "" {
		id := events.NewSessionID()
		made, err := s.create(ctx, id, asked)
		if err != nil && ctx.Err() != nil && asked.Repo != "" { // the sender has left, and nobody else knows the ID
			s.Discard(ctx, id)
		}
		return made, err
	}
	// No submission's ID holds a control character, so the two kinds of key never meet.
	id := events.SessionIDFor("\x00" + request.KeyOf(request.CallerOf(ctx).Submitter(), to.Key))
	defer s.LockID(id)()
	found, err := s.Get(ctx, id)
	if refusal.Is(err, refusal.NotFound) {
		found, err = s.create(ctx, id, asked) // another node may be quicker, so this is compared too
	}
	if err != nil {
		return found, err
	}
	first, err := s.body(ctx, id, 1)
	if created, ok := first.(*events.SessionCreated); ok {
		err = request.CheckRepeat(id, created.TermsDigest, Digest(client.Submission{NewSession: asked}))
	}
	return found, err
}

// create makes the workspace first, since the session's setup is read from it, and then the journal.
func (s *Service) create(ctx context.Context, id string, asked client.NewSession) (*events.Session, error) {
	setup, _, err := s.describe(asked)
	if err != nil {
		return nil, err
	}
	setup.TermsDigest, setup.Submitter = Digest(client.Submission{NewSession: asked}), request.CallerOf(ctx).Submitter()
	made, err := s.clone(ctx, id, workspace.Recipe{Repo: asked.Repo, Submitter: setup.Submitter})
	if err != nil {
		return nil, err
	}
	setup.Base = made.Base
	var result session.Result
	if err = s.readWorkspace(ctx, id, &setup, asked.Model); err == nil {
		result, err = s.Send(ctx, request.Target{ID: id}, session.Create{Setup: setup})
	}
	// During the clone, another node may have made a session of this ID.
	if setup.Repo != "" && refusal.Is(err, refusal.Invalid) && s.Store.Gone(context.WithoutCancel(ctx), id) {
		s.Discard(ctx, id)
	}
	return result.Session, err
}

// describe checks a request for a session, and gives as much of its setup as needs no files.
// A session with a workdir is pinned to this node, unless all nodes share their workdirs.
func (s *Service) describe(asked client.NewSession) (setup events.SessionCreated, hasLogin bool, err error) {
	if err := cmp.Or(
		s.CheckReady(), s.Models.Check("model", asked.Model), request.CheckLabels(asked.Labels),
		request.CheckLine("workdir", asked.Workdir, request.MaxPathBytes), request.CheckLine("repo", asked.Repo, request.MaxPathBytes),
	); err != nil {
		return setup, false, err
	}
	setup = events.SessionCreated{Labels: asked.Labels, Effort: s.Config.ReasoningEffort, Lineage: events.Lineage{Allowance: s.Config.MaxSubgoals}}
	setup.Place, hasLogin, err = s.Workspaces.Locate(asked.Workdir, asked.Repo)
	if setup.Workdir != "" && !s.Config.SharedWorkdirs {
		setup.Pin = s.Node.Name()
	}
	return setup, hasLogin, err
}

// chooseModel sets the model, and the settings of the project in dir if there is one.
func (s *Service) chooseModel(setup *events.SessionCreated, dir, asked string) (err error) {
	if dir != "" {
		if setup.Project, err = config.Project(dir); err != nil {
			return request.Invalid("%v", err)
		}
	}
	setup.Model, err = s.Models.Choose(asked, setup.Project)
	return err
}

// readWorkspace reads, once, what the workspace has to say about its session.
func (s *Service) readWorkspace(ctx context.Context, id string, setup *events.SessionCreated, model string) error {
	var system string
	var specs []events.ToolSpec
	err := s.Workspaces.Read(ctx, id, setup.Place, func(dir string) (err error) {
		if err := s.chooseModel(setup, dir, model); err != nil {
			return err
		}
		if system, specs, err = s.Toolbox.Describe(ctx, dir); err != nil {
			return cmp.Or(ctx.Err(), request.Invalid("%v", err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if system, err = s.Workspaces.WithWhere(ctx, system, id, setup.Place); err != nil {
		return err
	}
	setup.System, setup.Tools = s.shareText(system), slices.Concat(specs, actors.ToolSpecs(setup.Lineage))
	return nil
}

type sharedText struct {
	plain string
	text  events.Text
}

// shareText lets sessions that are made in a row, as a fleet's are, hold one copy of their system prompt.
func (s *Service) shareText(system string) events.Text {
	last := s.lastSystem.Load()
	if last == nil || last.plain != system {
		last = &sharedText{system, events.NewText(system)}
		s.lastSystem.Store(last)
	}
	return last.text
}
