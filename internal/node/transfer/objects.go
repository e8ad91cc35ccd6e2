package transfer

import (
	"context"
	"fmt"

	"harness-node/internal/node/store"
)

// CheckObjects reads every object that a session needs, and fails at the first that is not whole.
func CheckObjects(ctx context.Context, s store.Store, id string) error {
	inv, err := takeInventory(id, s.Events(ctx, id, 0))
	if err != nil {
		return err
	}
	names, err := inv.needs(ctx, s)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.CheckObject(ctx, id, name); err != nil {
			return fmt.Errorf("object %.200q: %w", name, err)
		}
	}
	return nil
}
