package tokens

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/actors/budget"
	"harness-node/client"
	"harness-node/internal/node/request"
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
	return transfer.Part{Kind: "tokens", Save: s.save, Restore: s.restore}
}

func (s *Service) save(_ context.Context, add func([]byte) error) error {
	now := time.Now().UTC()
	for name, record := range s.Records.All() {
		data, err := json.Marshal(saved{name, *record, now, s.Spending.Get(Account(name, now)).Settled()})
		if err == nil {
			err = add(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restore leaves a name that is known as it is, revoked or not.
func (s *Service) restore(ctx context.Context, data []byte) error {
	var t saved
	if err := json.Unmarshal(data, &t); err != nil {
		return request.Invalid("%v", err)
	}
	if err := check(client.NewToken{Name: t.Name, Role: t.Role, TokenBudget: t.TokenBudget}); err != nil {
		return err
	}
	err := s.Spending.Update(ctx, Account(t.Name, t.SavedAt), func(old *budget.Row) (*budget.Row, error) { return cmp.Or(old, t.Spending.Settled()), nil })
	if err != nil {
		return err
	}
	return s.Records.Update(ctx, t.Name, func(old *Record) (*Record, error) { return cmp.Or(old, &t.Record), nil })
}
