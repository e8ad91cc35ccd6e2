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
		return tools.WithWhere(system, m.tools.Where("")), nil
	}
	w, err := m.open(ctx, sessionID, place, place.Base)
	if err != nil {
		return "", err
	}
	defer w.Close()
	workdir := ""
	if !w.managed {
		workdir = w.dir
	}
	return tools.WithWhere(system, m.tools.Where(workdir)+w.gitState(ctx)), ctx.Err()
}

// gitState asks git once for all the sessions that begin as one base, since it has to look at every file.
func (w *workspace) gitState(ctx context.Context) string {
	o := w.local.untouched.Load()
	if o == nil {
		return w.GitState(ctx)
	}
	o.asking.Lock()
	defer o.asking.Unlock()
	if o.gitState == "" {
		o.gitState = w.GitState(ctx)
	}
	return o.gitState
}
