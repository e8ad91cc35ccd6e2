package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/archive"
	"harness-node/internal/node/request"
	"harness-node/internal/node/store"
)

// Export writes one session as an archive.
func (s *Service) Export(ctx context.Context, id string, w io.Writer) error {
	if err := request.CheckID(id); err != nil {
		return err
	}
	out := archive.NewWriter(w)
	if err := s.export(ctx, id, out, false); err != nil {
		return err
	}
	return out.Close()
}

// Backup writes every session as an archive, each as it stood at one moment, and the Parts.
// Damage fails it, since such an archive could not be restored.
func (s *Service) Backup(ctx context.Context, w io.Writer) error {
	out := archive.NewWriter(w)
	if err := s.saveParts(ctx, out, true); err != nil {
		return err
	}
	ids, err := s.Store.Sessions(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := s.export(ctx, id, out, true)
		if err != nil && s.Store.Gone(ctx, id) {
			err = out.Withdraw(id)
		}
		if err != nil {
			return fmt.Errorf("session %s: %w", id, err)
		}
	}
	if err := s.saveParts(ctx, out, false); err != nil {
		return err
	}
	return out.Close()
}

// export needs no lock. Any start of a journal is a valid session, and each
// object is stored before the event that refers to it.
func (s *Service) export(ctx context.Context, id string, out *archive.Writer, withLogin bool) error {
	// A session that has yet to clone cannot do without its login. That is read first, since the clone deletes it.
	var login []byte
	if withLogin {
		var err error
		if login, err = s.Store.GetObject(ctx, id, store.LoginObject); err != nil && !errors.Is(err, journal.ErrNotFound) {
			return err
		}
	}
	inv, err := takeInventory(id, func(yield func(events.Event, error) bool) {
		for record, err := range s.Store.Read(ctx, id, 0) {
			var e events.Event
			if err == nil {
				e, err = record.Event()
			}
			if err == nil {
				err = out.Event(id, record.Data)
			}
			if !yield(e, err) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	names, err := inv.needs(ctx, s.Store)
	if err != nil {
		return err
	}
	for _, name := range names {
		data, err := s.Store.GetObject(ctx, id, name)
		if err != nil {
			return fmt.Errorf("object %s: %w", name, err)
		}
		if err := out.Object(name, data); err != nil {
			return err
		}
	}
	if login != nil && store.NeedsLogin(inv.Setup) {
		if err := out.Object(store.LoginObject, login); err != nil {
			return err
		}
	}
	if s.Store.Gone(ctx, id) { // what was read may be a part that the deletion left
		return request.NoSession(id)
	}
	return nil
}
