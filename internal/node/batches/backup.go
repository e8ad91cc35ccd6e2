package batches

import (
	"cmp"
	"context"
	"time"

	"harness-node/actors/budget"
	"harness-node/internal/node/transfer"
)

// saved is a batch in a backup.
type saved struct {
	ID string `json:"id"`
	Record
	Spending *budget.Row `json:"spending,omitzero"`
}

// Part puts the batches into backups, each with what it has spent.
func (s *Service) Part() transfer.Part {
	return transfer.TablePart("batches", s.Records, s.save, s.restore)
}

func (s *Service) save(id string, record *Record) saved {
	return saved{id, *record, s.Spending.Get(record.account(id)).Settled()}
}

// restore stores the spending first, so that the batch never has its whole cap again.
func (s *Service) restore(ctx context.Context, batch saved) error {
	if err := cmp.Or(checkID(batch.ID), checkLimits(batch.BatchLimits)); err != nil {
		return err
	}
	err := s.Spending.Update(ctx, batch.account(batch.ID), func(old *budget.Row) (*budget.Row, error) { return cmp.Or(old, batch.Spending.Settled()), nil })
	if err != nil {
		return err
	}
	return s.Records.Update(ctx, batch.ID, func(old *Record) (*Record, error) { return cmp.Or(old, &batch.Record), nil })
}

// Ensure makes a batch without limits, unless there is one. It is for a session that was exported without its batch.
func (s *Service) Ensure(ctx context.Context, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return s.Records.Update(ctx, id, func(old *Record) (*Record, error) { return cmp.Or(old, &Record{CreatedAt: time.Now().UTC()}), nil })
}
