package transfer

import (
	"context"
	"errors"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
)

// Verify replays one journal or all of them, and reports what is damaged. It repairs nothing.
func (s *Service) Verify(ctx context.Context, _ request.Target, v client.Verify) (client.Verified, error) {
	ids, err := s.toVerify(ctx, v.SessionID)
	if err != nil {
		return client.Verified{}, err
	}
	damage := make([]error, len(ids))
	err = inParallel(ctx, len(ids), func(ctx context.Context, i int) error {
		err := s.verify(ctx, ids[i])
		if errors.Is(err, journal.ErrUnavailable) {
			return err
		}
		if err != nil && !s.Store.Gone(ctx, ids[i]) {
			damage[i] = err
		}
		return nil
	})
	verified := client.Verified{Sessions: len(ids)}
	for i, err := range damage {
		if err != nil {
			verified.Damaged = append(verified.Damaged, client.Damage{SessionID: ids[i], Error: err.Error()})
		}
	}
	return verified, err
}

func (s *Service) toVerify(ctx context.Context, id string) ([]string, error) {
	if id == "" {
		return s.Store.Sessions(ctx)
	}
	if request.CheckID(id) != nil || s.Store.Gone(ctx, id) {
		return nil, request.NoSession(id)
	}
	return []string{id}, nil
}

func (s *Service) verify(ctx context.Context, id string) error {
	if err := actors.Verify(ctx, s.Store, id); err != nil {
		return err
	}
	inv, err := takeInventory(id, s.Store.Events(ctx, id, 0))
	if err != nil {
		return err
	}
	have, err := s.Store.ListObjects(ctx, id)
	if err != nil {
		return err
	}
	if err := inv.checkObjects(ctx, s.Store, have); err != nil {
		return err
	}
	if _, _, err = s.Store.GetEntry(ctx, id); errors.Is(err, journal.ErrNotFound) {
		return errors.New("it has no entry in the index, so it is not listed and would not resume")
	}
	return err
}
