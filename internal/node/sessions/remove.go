package sessions

import (
	"cmp"
	"context"
	"errors"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Delete stops a session and removes its journal, its objects and its managed workspace, and those of its sub-goals.
// If that is cut short, the same request finishes it.
func (s *Service) Delete(ctx context.Context, to request.Target) error {
	if err := request.CheckID(to.ID); err != nil {
		return err
	}
	begun := false // a second attempt finds the session hidden, and still has to finish
	remove := func() error {
		if !begun {
			if err := s.checkDeletable(ctx, to.ID); err != nil {
				return err
			}
		}
		begun = true
		return s.removeTree(ctx, to.ID, s.releaseParent)
	}
	err := s.WithRoom(ctx, remove)
	if !errors.Is(err, journal.ErrFull) {
		return err
	}
	// The reserve is used up, so the room has to come from the session's own files.
	if err := errors.Join(s.Supervisor.Evict(ctx, to.ID), s.Workspaces.Remove(to.ID)); err != nil {
		return err
	}
	return s.WithRoom(ctx, remove)
}

// checkDeletable does not replay the session, since a damaged one has to be deletable.
func (s *Service) checkDeletable(ctx context.Context, id string) error {
	if !s.Store.Gone(ctx, id) {
		return nil
	}
	if hasChildren, err := s.hasChildren(ctx, id); !hasChildren {
		return cmp.Or(err, request.NoSession(id))
	}
	return nil
}

// Remove stops and deletes one session, and leaves its parent and sub-goals as they are.
// It goes on if the caller leaves, so that no session is left half stopped.
func (s *Service) Remove(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if err := s.Cluster.Evict(ctx, id); err != nil {
		return err
	}
	if err := s.Store.Delete(ctx, id); err != nil {
		return err
	}
	// A command may have woken the session between those two.
	return errors.Join(s.Cluster.Evict(ctx, id), s.Workspaces.Remove(id))
}

// EvictForPeer is this node's part in a removal that another carries out. Files
// that stayed would pass for the work of the next session with the same ID.
func (s *Service) EvictForPeer(ctx context.Context, id string) error {
	if err := s.Supervisor.Evict(ctx, id); err != nil || !s.Store.Gone(ctx, id) {
		return err
	}
	return s.Workspaces.Remove(id)
}

// Discard removes what a refused request has left. The refusal is what its sender needs to hear.
func (s *Service) Discard(ctx context.Context, id string) {
	if err := s.Remove(ctx, id); err != nil {
		s.Log.Warn("a refused session was not cleared away", "session", id, "error", err)
	}
}

// removeTree removes a session with its sub-goals, in an order that a crash may cut short
// anywhere. The abort comes first, and is stored: from then on the tree starts no sub-goal and
// stops spending, with no further help. The session itself goes last, so that it can be deleted again.
func (s *Service) removeTree(ctx context.Context, id string, tellParent func(context.Context, string) error) error {
	ctx = context.WithoutCancel(ctx)
	hasChildren, err := s.hasChildren(ctx, id)
	if hasChildren {
		_, _ = s.Send(ctx, request.Target{ID: id}, session.Abort{}) // a damaged session has to be deletable
		err = s.removeChildren(ctx, id)
	}
	if err := cmp.Or(err, tellParent(ctx, id)); err != nil {
		return err
	}
	if err := s.Remove(ctx, id); err != nil {
		return err
	}
	return s.removeChildren(ctx, id) // one may have been starting meanwhile
}

func (s *Service) hasChildren(ctx context.Context, id string) (bool, error) {
	children, err := s.Store.List(ctx, journal.Query{Parent: id, Limit: 1})
	return len(children.Entries) > 0, err
}

func (s *Service) removeChildren(ctx context.Context, id string) error {
	for query := (journal.Query{Parent: id, Limit: journal.MaxLimit}); ; {
		page, err := s.Store.List(ctx, query)
		for _, child := range page.Entries {
			err = errors.Join(err, s.removeTree(ctx, child.Session.ID, sayNothing))
		}
		if query.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

// sayNothing is for a parent that is being deleted too. Its abort would pass over a sub-goal that had reported.
func sayNothing(context.Context, string) error { return nil }

// releaseParent reports for a sub-goal that is about to be deleted, or its parent would wait for ever.
// The sub-goal is aborted first, since nothing stops one that has reported, should a crash keep it from being removed.
func (s *Service) releaseParent(ctx context.Context, id string) error {
	entry, _, err := s.Store.GetEntry(ctx, id)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	if entry.Session.Parent == "" {
		return nil
	}
	if _, err := s.Send(ctx, request.Target{ID: id}, session.Abort{}); mayPass(err) {
		return err
	}
	report := events.ChildReported{Child: id, Report: "The operator deleted it.", Usage: entry.Session.Usage.Usage}
	if state, err := actors.Load(ctx, s.Store, id); err == nil { // a damaged session has to be deletable
		report.Steps, report.Usage, report.Descendants = state.Steps, state.Usage.Usage, state.Tree.Granted
	}
	_, err = s.Send(ctx, request.Target{ID: entry.Session.Parent}, session.Report{ChildReported: report})
	if mayPass(err) {
		return err
	}
	return nil // the parent has been told, or is itself gone or damaged
}

func mayPass(err error) bool {
	return errors.Is(err, journal.ErrUnavailable) || refusal.Is(err, refusal.Unavailable)
}
