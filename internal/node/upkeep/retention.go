package upkeep

import (
	"context"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// finished are the statuses with nothing left to do. A paused goal is not among them.
var finished = []events.Status{events.StatusAchieved, events.StatusFailed, events.StatusIdle}

// expire deletes the sessions that have been finished since before cutoff.
func (s *Service) expire(ctx context.Context, cutoff time.Time) error {
	return s.Sessions.Each(ctx, client.Filter{Statuses: finished}, func(session events.Session) error {
		if !session.UpdatedAt.Before(cutoff) || s.awaitedByParent(ctx, session) {
			return nil
		}
		// The index may trail, so the journal has the last word.
		if last, err := s.Store.Last(ctx, session.ID); err != nil || last.Seq != session.Seq {
			return ctx.Err()
		}
		s.Log.Info("deleting a session past retention_days", "session", session.ID)
		return s.Sessions.Remove(ctx, session.ID)
	})
}

// awaitedByParent reports whether a session's parent may yet ask for its patch.
func (s *Service) awaitedByParent(ctx context.Context, child events.Session) bool {
	if child.Parent == "" {
		return false
	}
	parent, err := s.Sessions.Get(ctx, child.Parent)
	return !refusal.Is(err, refusal.NotFound) && (err != nil || parent.State != events.StateIdle)
}
