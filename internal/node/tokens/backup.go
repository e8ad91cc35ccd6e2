package tokens

import (
	"cmp"
	"context"
	"time"

	"harness-node/actors/budget"
	"harness-node/client"
	"harness-node/internal/node/transfer"
)

// saved is a token in a backup, with its spend on the day of SavedAt.
type saved struct {
	Name string `json:"name"`
	Record
	SavedAt  time.Time   `json:"saved_at"`
	Spending *budget.Row `json:"spending,omitzero"`
}

// Part puts the tokens into backups, so that their holders need no new ones after a restore.
func (s *Service) Part() transfer.Part {
	return transfer.TablePart("tokens", s.Records, s.save, s.restore)
}

func (s *Service) save(name string, record *Record) saved {
	now := time.Now().UTC()
	return saved{name, *record, now, s.Spending.Get(Account(name, now)).Settled()}
}

// restore leaves a name that is known as it is, revoked or not.
func (s *Service) restore(ctx context.Context, t saved) error {
	if err := check(client.NewToken{Name: t.Name, Role: t.Role, TokenBudget: t.TokenBudget}); err != nil {
		return err
	}
	err := s.Spending.Update(ctx, Account(t.Name, t.SavedAt), func(old *budget.Row) (*budget.Row, error) { return cmp.Or(old, t.Spending.Settled()), nil })
	if err != nil {
		return err
	}
	return s.Records.Update(ctx, t.Name, func(old *Record) (*Record, error) { return cmp.Or(old, &t.Record), nil })
}
