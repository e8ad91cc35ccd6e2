// Package tokens keeps the named tokens of a cluster: who they are, what they may do,
// and what their sessions may spend in a day.
package tokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"harness-node/actors/budget"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Record is what is stored under a token's name.
//
// It stays when the token is revoked, so that the budget still binds the work that the token
// has submitted, and so that importing an older backup does not bring the token back.
type Record struct {
	// Hash is empty once the token is revoked.
	Hash      string           `json:"hash,omitzero"`
	Role      client.TokenRole `json:"role"`
	CreatedAt time.Time        `json:"created_at"`
	client.TokenBudget
}

func (r *Record) valid() bool { return r != nil && r.Hash != "" }

// Service carries out the commands on tokens. It is safe for concurrent use.
type Service struct {
	Records *journal.Table[Record]
	// Spending is the Ledger's table.
	Spending *journal.Table[budget.Row]
	Ledger   *budget.Ledger

	// inUse has each token that has been accepted here and not yet seen revoked, by its hash.
	inUse sync.Map
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

func check(t client.NewToken) error {
	switch {
	case !namePattern.MatchString(t.Name):
		return request.Invalid(`name: must be 1 to 64 ASCII letters, digits and "_.@-", starting with a letter or digit, not %.80q`, t.Name)
	case strings.EqualFold(t.Name, request.NodeCaller.Name) || strings.EqualFold(t.Name, request.BusCaller.Name):
		return request.Invalid("name: %q is kept for callers without a named token", t.Name)
	case !slices.Contains(client.TokenRoles(), t.Role):
		return request.Invalid("role: must be viewer, submitter, operator or admin, not %.80q", t.Role)
	}
	return checkBudget(t.TokenBudget)
}

func checkBudget(b client.TokenBudget) error {
	if b.MaxCostUSDPerDay < 0 {
		return request.Invalid("max_cost_usd_per_day: must not be negative")
	}
	return nil
}

// Create makes a token. One that takes a revoked token's name takes its sessions and its day's spend too.
func (s *Service) Create(ctx context.Context, _ request.Target, asked client.NewToken) (client.CreatedToken, error) {
	if err := check(asked); err != nil {
		return client.CreatedToken{}, err
	}
	if _, err := s.Records.Load(ctx, asked.Name); err != nil {
		return client.CreatedToken{}, err
	}
	secret := secretPrefix + rand.Text() + "_" + asked.Name
	record := &Record{Hash: hashOf(secret), Role: asked.Role, CreatedAt: time.Now().UTC(), TokenBudget: asked.TokenBudget}
	err := s.Records.Update(ctx, asked.Name, func(old *Record) (*Record, error) {
		if old.valid() && old.Hash != record.Hash {
			return nil, refusal.New(refusal.Conflict, "name: there is a token %q already; revoke it first", asked.Name)
		}
		return record, nil
	})
	if err != nil {
		return client.CreatedToken{}, err
	}
	return client.CreatedToken{Token: s.describe(asked.Name, record), Secret: secret}, nil
}

// List gives the valid tokens by name.
func (s *Service) List(ctx context.Context) (list []client.Token, _ error) {
	records := s.Records.Fresh(ctx)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		if records[name].valid() {
			list = append(list, s.describe(name, records[name]))
		}
	}
	return list, nil
}

// Describe gives the token of a caller.
func (s *Service) Describe(c request.Caller) client.Token {
	return s.describe(c.Name, cmp.Or(s.Records.Get(c.Name), &Record{Role: c.Role}))
}

func (s *Service) describe(name string, r *Record) client.Token {
	return client.Token{
		NewToken:  client.NewToken{Name: name, Role: r.Role, TokenBudget: r.TokenBudget},
		CreatedAt: r.CreatedAt, SpentTodayUSD: s.Ledger.Spent(Account(name, time.Now())),
	}
}

// SetBudget takes effect at the next model call, and starts the work that the old budget held.
func (s *Service) SetBudget(ctx context.Context, name string, b client.TokenBudget) (client.Token, error) {
	if err := checkBudget(b); err != nil {
		return client.Token{}, err
	}
	if err := s.edit(ctx, name, func(r *Record) { r.TokenBudget = b }); err != nil {
		return client.Token{}, err
	}
	return s.describe(name, s.Records.Get(name)), nil
}

// Revoke ends a token here at once, and on the other nodes as soon as they hear of it.
func (s *Service) Revoke(ctx context.Context, name string) error {
	return cmp.Or(s.edit(ctx, name, func(r *Record) { r.Hash = "" }), s.EndRevoked(ctx))
}

func (s *Service) edit(ctx context.Context, name string, change func(*Record)) (err error) {
	var found *Record
	if namePattern.MatchString(name) {
		found, err = s.Records.Load(ctx, name)
	}
	if err != nil || !found.valid() {
		return cmp.Or(err, refusal.New(refusal.NotFound, "no token %.80q", name))
	}
	return s.Records.Update(ctx, name, func(old *Record) (*Record, error) {
		record := *old
		change(&record)
		return &record, nil
	})
}

// Account names the row in the ledger that holds a token's spend on the day of at.
func Account(name string, at time.Time) string {
	return "token/" + name + "/" + at.UTC().Format(time.DateOnly)
}

// Limits gives the budget of a payer's token. At midnight that is another account, so held work goes on by itself.
func (s *Service) Limits(payer events.Payer) []budget.Limit {
	name := payer.Submitter
	record := s.Records.Get(name)
	if record == nil { // the session has no submitter, or was imported without its token
		return nil
	}
	return []budget.Limit{{Name: Account(name, time.Now()), Title: "today, token " + name, MaxUSD: record.MaxCostUSDPerDay}}
}
