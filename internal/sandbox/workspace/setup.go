package workspace

import (
	"context"

	"harness-node/events"
)

// SetUpWorkdir runs a setup command in an operator's folder. The session's history begins
// only afterwards, so what the command does is no part of its changes.
func (m *Manager) SetUpWorkdir(ctx context.Context, sessionID string, place events.Place, command string) error {
	w, err := m.open(ctx, sessionID, place, "")
	if err != nil {
		return err
	}
	defer w.Close()
	return w.setUp(ctx, command)
}
