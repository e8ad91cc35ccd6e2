package node

import (
	"context"
	"errors"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/clock"
)

const (
	sweepEvery  = 5 * time.Minute
	expireEvery = time.Hour
)

// keepHouse starts the chores that run until ctx ends.
func (n *Node) keepHouse(ctx context.Context) {
	n.chores.Go(func() { n.attempt(ctx, "rebuilding the index", n.rebuildIndex) })
	n.every(ctx, sweepEvery, "sweeping workspaces", n.sweepWorkspaces)
	if n.config.RetentionDays > 0 {
		n.every(ctx, expireEvery, "deleting old sessions", func(ctx context.Context) error {
			return n.expire(ctx, time.Now().AddDate(0, 0, -n.config.RetentionDays))
		})
	}
}

func (n *Node) every(ctx context.Context, period time.Duration, what string, chore func(context.Context) error) {
	n.chores.Go(func() {
		for ctx.Err() == nil {
			n.attempt(ctx, what, chore)
			_ = clock.Sleep(ctx, period)
		}
	})
}

func (n *Node) attempt(ctx context.Context, what string, chore func(context.Context) error) {
	if err := chore(ctx); err != nil && ctx.Err() == nil {
		n.log.Error(what+" failed", "error", err)
	}
}

// rebuildIndex lists the sessions that the index has lost, which also resumes those with work to do.
func (n *Node) rebuildIndex(ctx context.Context) error {
	ids, err := n.journal.Unindexed(ctx)
	if len(ids) > 0 {
		n.log.Info("rebuilding the index", "sessions", len(ids))
	}
	for _, id := range ids {
		if ctx.Err() == nil {
			err = errors.Join(err, n.sessions.Reindex(ctx, id))
		}
	}
	return err
}

func (n *Node) sweepWorkspaces(ctx context.Context) error {
	return n.workspaces.Sweep(time.Now(), func(id string) bool { return n.gone(ctx, id) })
}

// finished are the statuses with nothing left to do. A paused goal is not among them.
var finished = []events.Status{events.StatusAchieved, events.StatusFailed, events.StatusIdle}

// expire deletes the sessions that have been finished since before cutoff.
func (n *Node) expire(ctx context.Context, cutoff time.Time) error {
	return n.each(ctx, client.Filter{Statuses: finished}, func(session events.Session) error {
		if !session.UpdatedAt.Before(cutoff) || n.awaitedByParent(ctx, session) {
			return nil
		}
		// The index may trail, so the journal has the last word.
		if last, err := n.journal.Last(ctx, session.ID); err != nil || last.Seq != session.Seq {
			return ctx.Err()
		}
		n.log.Info("deleting a session past retention_days", "session", session.ID)
		return n.remove(ctx, session.ID)
	})
}
