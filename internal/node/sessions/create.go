package sessions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/config"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Create makes an idle session. The same idempotency key gives the same session.
func (s *Service) Create(ctx context.Context, to request.Target, asked client.NewSession) (events.Session, error) {
	if err := request.CheckKey(to.Key); err != nil {
		return events.Session{}, err
	}
	if to.Key == "" {
		return s.create(ctx, events.NewSessionID(), asked)
	}
	// No submission's ID holds a control character, so the two kinds of key never meet.
	id := events.SessionIDFor("\x00" + to.Key)
	defer s.LockID(id)()
	if session, err := s.Get(ctx, id); !refusal.Is(err, refusal.NotFound) {
		return session, err
	}
	return s.create(ctx, id, asked)
}

// Submit makes a session and sets its goal. The same ID, or else idempotency key,
// gives the same session, and finishes a submission that a crash cut short.
func (s *Service) Submit(ctx context.Context, to request.Target, asked client.Submission) (client.Submitted, error) {
	key := cmp.Or(asked.ID, to.Key)
	if err := request.CheckLine("id", key, request.MaxKeyBytes); err != nil {
		return client.Submitted{}, err
	}
	id, exists := events.NewSessionID(), false
	if key != "" {
		id = events.SessionIDFor(key)
		defer s.LockID(id)()
		session, err := s.Get(ctx, id)
		if err != nil && !refusal.Is(err, refusal.NotFound) {
			return client.Submitted{}, err
		}
		if session.Goal != nil || session.Messages > 0 || session.Damage != "" {
			return client.Submitted{SessionID: id}, nil
		}
		exists = err == nil
	}
	if err := cmp.Or(s.checkGoal(asked.Goal), s.Cluster.CheckRoom()); err != nil {
		return client.Submitted{}, err
	}
	if !exists {
		if _, err := s.create(ctx, id, asked.NewSession); err != nil {
			return client.Submitted{}, err
		}
	}
	return s.setFirstGoal(ctx, id, asked.Goal)
}

// setFirstGoal goes on if the caller leaves, so that no session is left without its goal.
func (s *Service) setFirstGoal(ctx context.Context, id string, terms events.Goal) (client.Submitted, error) {
	ctx = context.WithoutCancel(ctx)
	result, err := s.SendFirst(ctx, id, session.PursueGoal{Goal: terms})
	if refusal.Is(err, refusal.Invalid) {
		s.Discard(ctx, id)
	}
	return client.Submitted{SessionID: id, Created: !result.Repeated}, err
}

// checkGoal refuses what it can before a session is made for the goal.
func (s *Service) checkGoal(terms events.Goal) error {
	if err := goal.Validate(terms, time.Now()); err != nil {
		return request.Invalid("%v", err)
	}
	return s.Models.CheckEvaluator(terms)
}

// create makes the workspace first, since the session's setup is read from it, and then the journal.
// A session with a workdir is pinned to this node, unless all nodes share their workdirs.
func (s *Service) create(ctx context.Context, id string, asked client.NewSession) (events.Session, error) {
	if err := cmp.Or(
		s.CheckReady(), s.Models.Check("model", asked.Model), request.CheckLabels(asked.Labels),
		request.CheckLine("workdir", asked.Workdir, request.MaxPathBytes), request.CheckLine("repo", asked.Repo, request.MaxPathBytes),
	); err != nil {
		return events.Session{}, err
	}
	place, err := s.Workspaces.Create(ctx, id, asked.Workdir, asked.Repo)
	if err != nil {
		return events.Session{}, err
	}
	if place.Workdir != "" && !s.Config.SharedWorkdirs {
		place.Pin = s.Node.Name()
	}
	var result session.Result
	setup, err := s.setUp(ctx, id, place, asked)
	if err == nil {
		result, err = s.Send(ctx, request.Target{ID: id}, session.Create{Setup: setup})
	}
	// During the clone, another node may have made a session of this ID.
	if place.Repo != "" && refusal.Is(err, refusal.Invalid) && s.Store.Gone(context.WithoutCancel(ctx), id) {
		s.Discard(ctx, id)
	}
	return result.Session, err
}

// setUp reads, once, what the workspace has to say about its sessions.
func (s *Service) setUp(ctx context.Context, id string, place events.Place, asked client.NewSession) (setup events.SessionCreated, err error) {
	setup = events.SessionCreated{
		Place: place, Labels: asked.Labels, Effort: s.Config.ReasoningEffort,
		Lineage: events.Lineage{Allowance: s.Config.MaxSubgoals},
	}
	dir := ""
	if place.Workdir != "" || place.Repo != "" {
		dir = s.Workspaces.Dir(id, place)
		if setup.Project, err = config.Project(dir); err != nil {
			return setup, request.Invalid("%v", err)
		}
	}
	if setup.Model, err = s.Models.Choose(asked.Model, setup.Project); err != nil {
		return setup, err
	}
	system, specs, err := s.Toolbox.Describe(ctx, dir)
	if err != nil {
		return setup, cmp.Or(ctx.Err(), request.Invalid("%v", err))
	}
	setup.System, setup.Tools = s.shareText(system), slices.Concat(specs, actors.ToolSpecs(setup.Lineage))
	return setup, nil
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
