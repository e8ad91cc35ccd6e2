package client

import (
	"context"
	"net/http"
	"time"

	"harness-node/events"
)

// Health says that a node is ready for work.
type Health struct {
	// Version is that of the program.
	Version string `json:"version"`
	// Node is the node's lasting name.
	Node string `json:"node"`
}

// Health reports whether the node is ready for work. It needs no token.
func (c *Client) Health(ctx context.Context) (Health, error) {
	return call[Health](ctx, c, http.MethodGet, "/health", nil)
}

// Live reports whether the node is running and needs no restart, even if it is not ready for work. It needs no token.
func (c *Client) Live(ctx context.Context) (Health, error) {
	return call[Health](ctx, c, http.MethodGet, "/live", nil)
}

// Stats counts sessions.
type Stats struct {
	// Sessions counts all that match.
	Sessions int `json:"sessions"`
	// ByStatus has an entry for every status.
	ByStatus map[events.Status]int `json:"by_status"`
	// ByCause has an entry for each cause that some session has.
	ByCause map[events.Cause]int `json:"by_cause"`
	// CostUSD is the sum of what each session's own model calls cost.
	CostUSD float64 `json:"cost_usd"`
	// CostUnknown says that some of those calls had no known price, so that CostUSD leaves them out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
	// Tokens counts all the tokens of those calls.
	Tokens int `json:"tokens"`
}

// Stats counts the sessions by status.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return call[Stats](ctx, c, http.MethodGet, "/stats", nil)
}

// Totals is Stats for the sessions that match.
func (c *Client) Totals(ctx context.Context, f Filter) (Stats, error) {
	f.Limit = 0
	return call[Stats](ctx, c, http.MethodGet, "/stats?"+f.query().Encode(), nil)
}

// Node is one node of a cluster.
type Node struct {
	// Name lasts across restarts, and ID does not.
	Name string        `json:"name"`
	ID   events.NodeID `json:"id"`
	// Version is that of the program.
	Version string `json:"version"`
	// Sessions counts those at work on the node, and Capacity is its max_active_sessions.
	Sessions int `json:"sessions"`
	Capacity int `json:"capacity"`
	// Draining says that the node is stopping, and takes no new work.
	Draining bool `json:"draining"`
	// Trouble is the worst of what is wrong with the node's store, if anything is.
	Trouble Trouble `json:"trouble,omitzero"`
	// DownSince is when a node that is down was last heard. The other fields are as they were then.
	DownSince time.Time `json:"down_since,omitzero"`
}

// Trouble is something that is wrong with a node's store.
type Trouble struct {
	Kind TroubleKind `json:"kind"`
	// Detail says it in a sentence for people.
	Detail string `json:"detail"`
}

// TroubleKind classifies a Trouble.
type TroubleKind string

// The kinds of trouble. A node with any but TroubleDamaged is not ready for work.
const (
	// TroubleDiskFull means that the node starts no work until its disk has room.
	TroubleDiskFull TroubleKind = "disk_full"
	// TroubleUnreachable means that the node's NATS does not answer.
	TroubleUnreachable TroubleKind = "unreachable"
	// TroubleNoQuorum means that too few of the cluster's servers agree for a write to succeed.
	TroubleNoQuorum TroubleKind = "no_quorum"
	// TroubleCatchingUp means that the node's replica lacks some of what the others have.
	TroubleCatchingUp TroubleKind = "catching_up"
	// TroubleDamaged means that damaged files were found, and are kept for the operator to see.
	TroubleDamaged TroubleKind = "damaged"
)

// TroubleKinds lists every TroubleKind.
func TroubleKinds() []TroubleKind {
	return []TroubleKind{TroubleDiskFull, TroubleUnreachable, TroubleNoQuorum, TroubleCatchingUp, TroubleDamaged}
}

// Nodes lists the running nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return call[[]Node](ctx, c, http.MethodGet, "/node", nil)
}

// AllNodes is Nodes, followed by those that have fallen silent in the last day without shutting down.
func (c *Client) AllNodes(ctx context.Context) ([]Node, error) {
	return call[[]Node](ctx, c, http.MethodGet, "/node?down=true", nil)
}

// Model is what a node knows of a configured model.
type Model struct {
	// Name is "provider/model".
	Name string `json:"name"`
	// Roles are the configuration keys that name the model.
	Roles []string `json:"roles"`
	// Window is zero if unknown. WindowSource is "config", "provider", "table" or "unknown".
	Window       int    `json:"window"`
	WindowSource string `json:"window_source"`
	// CompactsAt is the size above which a context is folded, or zero if only an overflow does that.
	CompactsAt int `json:"compacts_at"`
	// CompactsFor is what decides that size: "threshold", "reserve", "cost" or "price_tier".
	CompactsFor string `json:"compacts_for,omitzero"`
	// Priced says that its price is known, which a cap on dollars needs.
	Priced bool `json:"priced"`
	// Error says why the model cannot be used, if it cannot.
	Error string `json:"error,omitzero"`
	// Failure is the provider's error, if this node's last call of the model failed.
	Failure string `json:"failure,omitzero"`
	// FailedAt is when that call ended.
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// Models lists the models that the node's configuration names.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	return call[[]Model](ctx, c, http.MethodGet, "/model", nil)
}
