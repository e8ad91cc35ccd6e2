package node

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
	"harness-node/internal/refusal"
)

// Create makes an idle session. The same idempotency key gives the same session.
func (n *Node) Create(ctx context.Context, to Target, s client.NewSession) (events.Session, error) {
	if err := checkLine("idempotency key", to.Key, maxKeyBytes); err != nil {
		return events.Session{}, err
	}
	if to.Key == "" {
		return n.create(ctx, events.NewSessionID(), s)
	}
	// No submission's ID holds a control character, so the two kinds of key never meet.
	id := events.SessionIDFor("\x00" + to.Key)
	defer n.creating.lock(id)()
	if session, err := n.Session(ctx, id); !refusal.Is(err, refusal.NotFound) {
		return session, err
	}
	return n.create(ctx, id, s)
}

// Submit makes a session and sets its goal. The same ID, or else idempotency key,
// gives the same session, and finishes a submission that a crash cut short.
func (n *Node) Submit(ctx context.Context, to Target, s client.Submission) (client.Submitted, error) {
	key := cmp.Or(s.ID, to.Key)
	if err := checkLine("id", key, maxKeyBytes); err != nil {
		return client.Submitted{}, err
	}
	id, exists := events.NewSessionID(), false
	if key != "" {
		id = events.SessionIDFor(key)
		defer n.creating.lock(id)()
		session, err := n.Session(ctx, id)
		if err != nil && !refusal.Is(err, refusal.NotFound) {
			return client.Submitted{}, err
		}
		if session.Goal != nil || session.Messages > 0 {
			return client.Submitted{SessionID: id}, nil
		}
		exists = err == nil
	}
	if err := cmp.Or(n.checkGoal(s.Goal), n.checkRoom()); err != nil {
		return client.Submitted{}, err
	}
	if !exists {
		if _, err := n.create(ctx, id, s.NewSession); err != nil {
			return client.Submitted{}, err
		}
	}
	return n.setFirstGoal(ctx, id, s.Goal)
}

// setFirstGoal goes on if the caller leaves, so that no session is left without its goal.
func (n *Node) setFirstGoal(ctx context.Context, id string, terms events.Goal) (client.Submitted, error) {
	ctx = context.WithoutCancel(ctx)
	result, err := n.send(ctx, opening(id), session.PursueGoal{Goal: terms})
	if refusal.Is(err, refusal.Invalid) {
		n.discard(ctx, id)
	}
	return client.Submitted{SessionID: id, Created: !result.Repeated}, err
}

// checkGoal refuses what it can before a session is made for the goal.
func (n *Node) checkGoal(terms events.Goal) error {
	if err := goal.Validate(terms, time.Now()); err != nil {
		return invalid("%v", err)
	}
	return n.checkEvaluator(terms)
}

func (n *Node) create(ctx context.Context, id string, s client.NewSession) (events.Session, error) {
	if err := cmp.Or(
		n.checkReady(), n.checkModel("model", s.Model), checkLabels(s.Labels),
		checkLine("workdir", s.Workdir, maxPathBytes), checkLine("repo", s.Repo, maxPathBytes),
	); err != nil {
		return events.Session{}, err
	}
	place, err := n.workspaces.Create(ctx, id, s.Workdir, s.Repo)
	if err != nil {
		return events.Session{}, err
	}
	if place.Workdir != "" && !n.config.SharedWorkdirs {
		place.Pin = n.id.Name()
	}
	var result session.Result
	setup, err := n.setUp(ctx, id, place, s)
	if err == nil {
		result, err = n.send(ctx, Target{ID: id}, session.Create{Setup: setup})
	}
	// During the clone, another node may have made a session of this ID.
	if place.Repo != "" && refusal.Is(err, refusal.Invalid) && n.gone(context.WithoutCancel(ctx), id) {
		n.discard(ctx, id)
	}
	return result.Session, err
}

// setUp reads, once, what the workspace has to say about its sessions.
func (n *Node) setUp(ctx context.Context, id string, place events.Place, s client.NewSession) (setup events.SessionCreated, err error) {
	setup = events.SessionCreated{
		Place: place, Labels: s.Labels, Effort: n.config.ReasoningEffort,
		Lineage: events.Lineage{Allowance: n.config.MaxSubgoals},
	}
	dir := ""
	if place.Workdir != "" || place.Repo != "" {
		dir = n.workspaces.Dir(id, place)
		if setup.Project, err = config.Project(dir); err != nil {
			return setup, invalid("%v", err)
		}
	}
	if setup.Model, err = n.chooseModel(s.Model, setup.Project); err != nil {
		return setup, err
	}
	system, specs, err := n.toolbox.Describe(ctx, dir)
	if err != nil {
		return setup, cmp.Or(ctx.Err(), invalid("%v", err))
	}
	setup.System, setup.Tools = n.share(system), slices.Concat(specs, actors.ToolSpecs(setup.Lineage))
	return setup, nil
}

type sharedText struct {
	plain string
	text  events.Text
}

// share lets sessions that are made in a row, as a fleet's are, hold one copy of their system prompt.
func (n *Node) share(system string) events.Text {
	last := n.lastSystem.Load()
	if last == nil || last.plain != system {
		last = &sharedText{system, events.NewText(system)}
		n.lastSystem.Store(last)
	}
	return last.text
}
