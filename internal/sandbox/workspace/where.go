package workspace

import (
	"context"

	"harness-node/events"
	"harness-node/internal/sandbox/tools"
)

// WithWhere ends a system prompt with where a new session works. It replaces what
// the prompt said of another place, since a sub-goal takes its parent's prompt.
func (m *Manager) WithWhere(ctx context.Context, system, sessionID string, place events.Place) (string, error) {
	if place.Workdir == "" && place.Base == "" {
		return tools.WithWhere(system, m.tools.Where()), nil
	}
	w, err := m.open(ctx, sessionID, place, place.Base)
	if err != nil {
		return "", err
	}
	defer w.Close()
	return tools.WithWhere(system, w.Where(ctx)), ctx.Err()
}
