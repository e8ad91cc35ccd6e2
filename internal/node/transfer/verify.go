package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/util/parallel"
)

// Verify replays one journal or all of them, and reports what is damaged. It repairs nothing.
func (s *Service) Verify(ctx context.Context, _ request.Target, v client.Verify) (client.Verified, error) {
	ids, err := s.toVerify(ctx, v.SessionID)
	if err != nil {
		return client.Verified{}, err
	}
	damage := make([]error, len(ids))
	err = parallel.Each(ctx, len(ids), parallelSessions, func(i int) error {
		err := s.verify(ctx, ids[i])
		if errors.Is(err, journal.ErrUnavailable) {
			return err
		}
		if err != nil && !s.deleted(ctx, ids[i]) {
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
	if err != nil || v.SessionID != "" {
		return verified, err
	}
	losses, err := s.Losses()
	for _, loss := range losses {
		verified.Damaged = append(verified.Damaged, client.Damage{Error: loss})
	}
	return verified, err
}

func (s *Service) toVerify(ctx context.Context, id string) ([]string, error) {
	if id == "" {
		ids, err := s.Store.Sessions(ctx)
		if err != nil {
			return nil, err
		}
		listed, err := s.Store.Listed(ctx)
		return slices.Compact(slices.Sorted(slices.Values(append(ids, listed...)))), err
	}
	if request.CheckID(id) != nil || s.deleted(ctx, id) {
		return nil, request.NoSession(id)
	}
	return []string{id}, nil
}

// deleted reports whether a session has no events, and no entry that says it had some.
// One that is being made has an entry first, with an owner.
func (s *Service) deleted(ctx context.Context, id string) bool {
	if !s.Store.Gone(ctx, id) {
		return false
	}
	entry, _, err := s.Store.GetEntry(ctx, id)
	return err != nil || entry.Owner != "" || entry.Session.Seq == 0 || !s.Store.Gone(ctx, id)
}

func (s *Service) verify(ctx context.Context, id string) error {
	// The entry is read first, so that a sound journal is at least as far.
	entry, _, entryErr := s.Store.GetEntry(ctx, id)
	if err := actors.Verify(ctx, s.Store, id); errors.Is(err, journal.ErrNotFound) && s.Store.Gone(ctx, id) {
		return fmt.Errorf("it had %d events, and has none", entry.Session.Seq)
	} else if err != nil {
		return err
	}
	inv, err := takeInventory(id, s.Store.Events(ctx, id, 0))
	if err != nil {
		return err
	}
	if inv.Damage != nil {
		return errors.New(inv.Damage.Detail)
	}
	if entry.Session.Seq > inv.Seq {
		return fmt.Errorf("it had %d events, and has only %d", entry.Session.Seq, inv.Seq)
	}
	have, err := s.Store.ListObjects(ctx, id)
	if err != nil {
		return err
	}
	if err := inv.checkObjects(ctx, s.Store, have); err != nil {
		return err
	}
	if errors.Is(entryErr, journal.ErrNotFound) {
		return errors.New("it has no entry in the index, so it is not listed and would not resume")
	}
	return entryErr
}
