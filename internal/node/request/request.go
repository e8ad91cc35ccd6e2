// Package request holds what the commands of every part of a node have in common:
// how they are addressed, how their lists are paged, and the checks of their fields.
package request

import "harness-node/internal/refusal"

// ErrStopping refuses work that a node can no longer take.
var ErrStopping = refusal.New(refusal.Unavailable, "the node is draining")

// Target says what a command is for.
type Target struct {
	// ID names a session or, for a decision, an approval. A command that makes a session takes none.
	ID string
	// Key, if set, makes the command safe to repeat.
	Key string
}

// Page is a part of a list. Next, unless it is empty, is where the rest starts.
type Page[Item any] struct {
	Items []Item `json:"items"`
	Next  string `json:"next,omitzero"`
}
