package upkeep

import (
	"context"

	"harness-node/events/journal"
)

// orphanAge outlasts any pause between two writes of a clone, a fork or an import.
const orphanAge = journal.OrphanAge

// orphanSweep returns a job that removes the objects of sessions that never came to be. Each run
// removes those that were already stored at the run before, and the first those up to idle.
func (s *Service) orphanSweep(idle journal.Position) func(context.Context) error {
	return func(ctx context.Context) error {
		end, err := s.Store.ObjectsEnd(ctx)
		if err != nil {
			return err
		}
		upTo := idle
		if idle = end; upTo == 0 {
			return nil
		}
		removed, err := s.Store.RemoveOrphans(ctx, upTo)
		if removed > 0 {
			s.Log.Info("removed objects that no session needs", "owners", removed)
		}
		return err
	}
}
