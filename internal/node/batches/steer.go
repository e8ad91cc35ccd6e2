package batches

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/fields"
)

// parallelGoals is how many of a batch's goals one command works on at once.
const parallelGoals = 32

func checkLimits(limits client.BatchLimits) error {
	switch {
	case limits.MaxCostUSD < 0:
		return request.Invalid("max_cost_usd: must not be negative")
	case limits.MaxConcurrent < 0:
		return request.Invalid("max_concurrent: must not be negative")
	}
	return nil
}

func errDeleting(id string) error {
	return refusal.New(refusal.Conflict, "batch %s is being deleted", id)
}

// edit changes the record of a batch that exists.
func (s *Service) edit(ctx context.Context, id string, change func(*Record) error) error {
	if _, err := s.load(ctx, id); err != nil {
		return err
	}
	return s.Records.Update(ctx, id, func(old *Record) (*Record, error) {
		if old == nil {
			return nil, noBatch(id)
		}
		record := *old
		return &record, change(&record)
	})
}

// Pause takes one write however many goals there are: each finds the batch closed at its next model call.
func (s *Service) Pause(ctx context.Context, id string) (client.Batch, error) {
	if err := s.edit(ctx, id, func(r *Record) error { r.Paused = true; return nil }); err != nil {
		return client.Batch{}, err
	}
	return s.Get(ctx, id)
}

// Resume opens a batch under these limits, and resumes the goals in it that paused by themselves.
func (s *Service) Resume(ctx context.Context, id string, limits client.BatchLimits) (client.Batch, error) {
	if err := checkLimits(limits); err != nil {
		return client.Batch{}, err
	}
	err := s.edit(ctx, id, func(r *Record) error {
		if r.Deleting {
			return errDeleting(id)
		}
		r.Paused, r.BatchLimits = false, fields.Overlay(r.BatchLimits, limits)
		dollars := budget.Limit{Name: r.account(id), Title: "batch " + id, MaxUSD: r.MaxCostUSD}
		if closed := s.Ledger.Allowance([]budget.Limit{dollars}).Closed; closed != nil {
			return refusal.New(refusal.Conflict, "max_cost_usd: %s; raise it to resume", closed.Detail)
		}
		return nil
	})
	if err == nil {
		err = s.each(ctx, client.Filter{Batch: id, Statuses: []events.Status{events.StatusPaused}}, s.resumeGoal)
	}
	if err != nil {
		return client.Batch{}, err
	}
	return s.Get(ctx, id)
}

// resumeGoal leaves alone a goal that someone stopped, one that is damaged, and one whose own limit is spent.
func (s *Service) resumeGoal(ctx context.Context, paused events.Session) error {
	if paused.Parent != "" || paused.Damage != "" || paused.Goal == nil || paused.Goal.PauseReason == events.PauseAborted {
		return nil
	}
	_, err := s.Sessions.Send(ctx, request.Target{ID: paused.ID}, session.ResumeGoal{})
	if refusal.Is(err, refusal.Conflict) || refusal.Is(err, refusal.Invalid) || refusal.Is(err, refusal.NotFound) {
		return nil
	}
	return err
}

// each visits the sessions that match, several at once, up to the first error.
func (s *Service) each(ctx context.Context, f client.Filter, visit func(context.Context, events.Session) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelGoals)
	err := s.Sessions.Each(running, f, func(found events.Session) error {
		group.Go(func() error { return visit(ctx, found) })
		return running.Err()
	})
	return cmp.Or(group.Wait(), err)
}

// Delete removes a batch and its sessions. The first write stops all its spending.
func (s *Service) Delete(ctx context.Context, id string) error {
	return s.Sessions.WithRoom(ctx, func() error {
		if err := s.edit(ctx, id, func(r *Record) error { r.Deleting = true; return nil }); err != nil {
			return err
		}
		return s.erase(context.WithoutCancel(ctx), id)
	})
}

// FinishDeletions completes those that a crash or a failure cut short.
func (s *Service) FinishDeletions(ctx context.Context) (err error) {
	for id, record := range s.Records.All() {
		if record.Deleting {
			err = errors.Join(err, s.erase(ctx, id))
		}
	}
	return err
}

// erase goes over the sessions until none is left, since a goal may be starting a sub-goal meanwhile.
func (s *Service) erase(ctx context.Context, id string) error {
	defer s.Sessions.LockID("batch/" + id)()
	record, err := s.Records.Load(ctx, id)
	for found := true; found && err == nil && record != nil && record.Deleting; {
		found, err = s.removeSessions(ctx, id)
	}
	if err != nil || record == nil || !record.Deleting {
		return err
	}
	if err := s.Spending.Update(ctx, record.account(id), func(*budget.Row) (*budget.Row, error) { return nil, nil }); err != nil {
		return err
	}
	return s.Records.Update(ctx, id, func(now *Record) (*Record, error) {
		if now != nil && now.Deleting {
			return nil, nil
		}
		return now, nil
	})
}

// removeSessions goes over a batch once, and reports whether it removed any. A packed session takes
// room before it gives any back, so on a full store it is left until the others have made some.
func (s *Service) removeSessions(ctx context.Context, id string) (removed bool, err error) {
	var some atomic.Bool
	var full atomic.Pointer[error]
	err = s.each(ctx, client.Filter{Batch: id}, func(ctx context.Context, found events.Session) error {
		if now := s.Records.Get(id); now == nil || !now.Deleting { // another node has finished, and this may be a new batch
			return nil
		}
		err := s.Sessions.Remove(ctx, found.ID)
		if errors.Is(err, journal.ErrFull) {
			full.Store(&err)
			return nil
		}
		some.Store(true)
		return err
	})
	if err == nil && !some.Load() && full.Load() != nil {
		err = *full.Load()
	}
	return some.Load(), err
}
