package sessions

import (
	"context"
	"errors"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// CheckCycles refuses new goals that would close a cycle with those that are stored. That can
// happen when a goal which others come after is deleted, and then submitted again.
// fresh has the sessions that each new one comes after, by its ID.
func (s *Service) CheckCycles(ctx context.Context, fresh map[string][]string) error {
	onPath := map[string]bool{}
	var visit func(id string) error
	visit = func(id string) (err error) {
		if open, seen := onPath[id]; open {
			return request.Invalid("after: this closes a cycle, in which session %s would wait for itself", id)
		} else if seen {
			return nil
		}
		onPath[id] = true
		earlier, isFresh := fresh[id]
		if !isFresh {
			earlier, err = s.waitsFor(ctx, id)
		}
		for i := 0; i < len(earlier) && err == nil; i++ {
			err = visit(earlier[i])
		}
		onPath[id] = false
		return err
	}
	for id := range fresh {
		if err := visit(id); err != nil {
			return err
		}
	}
	return nil
}

// waitsFor lists the sessions that a stored one comes after, unless it has started. It asks
// the backlog first, so that a long chain of queued goals is followed in memory.
func (s *Service) waitsFor(ctx context.Context, id string) ([]string, error) {
	if earlier := s.Supervisor.After(id); len(earlier) > 0 {
		return earlier, nil
	}
	entry, _, err := s.Store.GetEntry(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, nil
	} else if err != nil || len(entry.Session.After) == 0 || entry.Session.Status() == events.StatusAchieved {
		return nil, err
	}
	state, err := actors.Load(ctx, s.Store, id)
	if refusal.Is(err, refusal.NotFound) {
		return nil, nil
	} else if err != nil || state.Setup.Submission == nil {
		return nil, err
	}
	return state.Setup.After, nil
}
