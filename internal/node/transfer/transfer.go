// Package transfer copies whole sessions: into a fork, out to an archive and back in.
// It also verifies them, which takes the same replay.
package transfer

import (
	"context"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node/models"
	"harness-node/internal/node/store"
	"harness-node/internal/sandbox/workspace"
)

// Sessions is what a transfer needs of the node's sessions.
type Sessions interface {
	Get(ctx context.Context, id string) (*events.Session, error)
	SendFirst(ctx context.Context, id string, command session.Command) (session.Result, error)
	CheckReady() error
	LockID(id string) (unlock func())
	CopyWorkdir(ctx context.Context, place events.Place, to string) (events.Place, error)
	CopyWorkdirAt(ctx context.Context, then *session.State, to string) (events.Place, error)
	EnsureIndexed(ctx context.Context, id string) error
	Discard(ctx context.Context, id string)
}

// Service forks, exports, imports and verifies sessions. It is safe for concurrent use.
type Service struct {
	// Losses describes each time that the store lost records.
	Losses     func() ([]string, error)
	Store      store.Store
	Workspaces *workspace.Manager
	Models     *models.Catalog
	Sessions   Sessions
	Parts      []Part
	// EnsureBatch makes a batch, unless it exists.
	EnsureBatch func(ctx context.Context, id string) error
}

// parallelSessions is how many sessions an import or a verification works on at once.
const parallelSessions = 8
