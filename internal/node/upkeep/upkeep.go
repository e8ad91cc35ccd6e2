// Package upkeep is the work that a node does unasked: it restores lost entries of the index,
// clears away unused workspaces and orphaned objects, deletes sessions that are past
// retention_days, and keeps the disk from filling.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/background"
	"harness-node/internal/node/store"
	"harness-node/internal/sandbox/workspace"
)

const (
	sweepEvery  = 5 * time.Minute
	expireEvery = time.Hour
)

// Sessions is what upkeep needs of the node's sessions.
type Sessions interface {
	Get(ctx context.Context, id string) (*events.Session, error)
	Each(ctx context.Context, f client.Filter, visit func(events.Session) error) error
	Remove(ctx context.Context, id string) error
}

// Service keeps a node's store and disk in order.
type Service struct {
	// RetentionDays is how long a finished session is kept, with zero for ever.
	RetentionDays int
	// IdleObjects is a position up to which no object belongs to work under way, or zero.
	IdleObjects journal.Position
	Store       store.Store
	Workspaces  *workspace.Manager
	Sessions    Sessions
	// Reindex makes a session's entry in the index from its journal, unless it has one by then.
	Reindex func(ctx context.Context, id string) error
	Log     *slog.Logger
}

// Start begins each job in the background.
func (s *Service) Start(jobs *background.Jobs) {
	jobs.Once("rebuilding the index", s.rebuildIndex)
	jobs.Every(sweepEvery, "sweeping workspaces", s.sweepWorkspaces)
	jobs.Every(orphanAge, "removing orphaned objects", s.orphanSweep(s.IdleObjects))
	if s.RetentionDays > 0 {
		jobs.Every(expireEvery, "deleting old sessions", func(ctx context.Context) error {
			return s.expire(ctx, time.Now().AddDate(0, 0, -s.RetentionDays))
		})
	}
}

// rebuildIndex restores the entries that the index has lost, which also resumes those sessions that have work to do.
func (s *Service) rebuildIndex(ctx context.Context) error {
	ids, err := s.Store.Unindexed(ctx)
	if len(ids) > 0 {
		s.Log.Info("rebuilding the index", "sessions", len(ids))
	}
	for _, id := range ids {
		if ctx.Err() == nil {
			err = errors.Join(err, s.Reindex(ctx, id))
		}
	}
	return err
}

func (s *Service) sweepWorkspaces(ctx context.Context) error {
	return s.Workspaces.Sweep(time.Now(), func(id string) bool { return s.Store.Gone(ctx, id) })
}
