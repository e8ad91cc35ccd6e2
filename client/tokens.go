package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// TokenRole says what a token may do. Each role may do all that the ones before it may.
type TokenRole string

// The roles, from the least.
const (
	// RoleViewer may read.
	RoleViewer TokenRole = "viewer"
	// RoleSubmitter may also submit, and steer its own sessions and batches.
	RoleSubmitter TokenRole = "submitter"
	// RoleOperator may also steer anyone's, and decide approvals.
	RoleOperator TokenRole = "operator"
	// RoleAdmin may also manage tokens, schedules, backups and imports.
	RoleAdmin TokenRole = "admin"
)

// TokenRoles lists the roles, from the least.
func TokenRoles() []TokenRole { return []TokenRole{RoleViewer, RoleSubmitter, RoleOperator, RoleAdmin} }

// Covers reports whether r may do all that needed may. Nothing covers a role that does not exist.
func (r TokenRole) Covers(needed TokenRole) bool {
	rank := slices.Index(TokenRoles(), needed)
	return rank >= 0 && slices.Index(TokenRoles(), r) >= rank
}

// TokenBudget bounds what a token's sessions spend together.
type TokenBudget struct {
	// MaxCostUSDPerDay is in dollars for each day of UTC. Without it there is no limit.
	MaxCostUSDPerDay float64 `json:"max_cost_usd_per_day,omitzero" zero:"refused"`
}

// NewToken describes a token for one person or program.
type NewToken struct {
	// Name is what events and sessions call the token.
	Name string    `json:"name"`
	Role TokenRole `json:"role"`
	TokenBudget
}

// Token is what a node can say of a token. It does not have the secret.
type Token struct {
	NewToken
	// CreatedAt is when the token was made. The node's own token has none.
	CreatedAt time.Time `json:"created_at,omitzero"`
	// SpentTodayUSD is what the sessions of a named token have spent since midnight UTC.
	SpentTodayUSD float64 `json:"spent_today_usd"`
}

// CreatedToken answers a NewToken.
type CreatedToken struct {
	Token
	// Secret is what to send after "Bearer". It is given only this once.
	Secret string `json:"token"`
}

// Identity says who a caller is, and what it may do.
type Identity struct {
	Token
	// Operations lists the operationId of each route that the role allows. A submitter
	// may use those that steer only where the submitter of the session or batch is its name.
	Operations []string `json:"operations"`
}

func tokenPath(name, rest string) string { return "/token/" + url.PathEscape(name) + rest }

// CreateToken makes a token that every node of the cluster accepts.
func (c *Client) CreateToken(ctx context.Context, t NewToken) (CreatedToken, error) {
	return call[CreatedToken](ctx, c, http.MethodPost, "/token", t)
}

// Tokens lists the named tokens.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c, http.MethodGet, "/token", nil)
}

// SetTokenBudget replaces a token's budget. The zero budget is no limit.
func (c *Client) SetTokenBudget(ctx context.Context, name string, b TokenBudget) (Token, error) {
	return call[Token](ctx, c, http.MethodPost, tokenPath(name, "/budget"), b)
}

// RevokeToken ends a token on every node. The work that it has submitted goes on, within its budget.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, tokenPath(name, ""))
}

// WhoAmI describes the client's own token.
func (c *Client) WhoAmI(ctx context.Context) (Identity, error) {
	return call[Identity](ctx, c, http.MethodGet, "/whoami", nil)
}
