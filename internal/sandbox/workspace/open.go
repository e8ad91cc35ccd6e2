package workspace

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
)

// Open readies a session's files. A workdir has to pass this node's rules each
// time, since its journal may come from elsewhere, or from before they changed.
func (m *Manager) Open(ctx context.Context, sessionID string, place events.Place, checkpoint string) (actors.Workspace, error) {
	w, err := m.open(ctx, sessionID, place, checkpoint)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (m *Manager) open(ctx context.Context, sessionID string, place events.Place, checkpoint string) (*workspace, error) {
	if !events.ValidSessionID(sessionID) {
		return nil, fmt.Errorf("%.80q is not a session ID", sessionID)
	}
	w := &workspace{manager: m, local: m.acquire(sessionID), managed: place.Workdir == "", reported: checkpoint}
	dir, at, err := filesIn(w.local.dir), "", error(nil)
	if w.managed {
		at = sandbox.ManagedPath
		err = m.bringTo(ctx, sessionID, w.local, checkpoint)
		if err == nil {
			err = m.warm(ctx, w.local)
		}
	} else {
		if dir, err = m.admitWorkdir(w.local, place.Workdir); err == nil {
			w.history, err = m.historyOf(w.local, dir, checkpoint)
		}
	}
	w.sessionID, w.dir, w.base = sessionID, dir, place.Base
	if err == nil {
		w.Runner, err = m.tools.Open(tools.Session{ID: sessionID, Dir: dir, At: at, Private: privateIn(w.local.dir), Workdir: !w.managed})
	}
	if err != nil {
		m.release(w.local)
		return nil, err
	}
	return w, nil
}

// HasJobs reports whether any of the session's background jobs is running.
func (m *Manager) HasJobs(sessionID string) bool { return m.tools.HasJobs(sessionID) }

// Jobs has the start of the command of each job that is running.
func (m *Manager) Jobs(sessionID string) []string { return m.tools.Jobs(sessionID) }

// StopJobs ends the session's background jobs. In a workdir it also records what they left,
// so that later changes do not pass for theirs.
func (m *Manager) StopJobs(sessionID string) {
	if m.tools.HasJobs(sessionID) {
		if h := m.loadedHistory(sessionID); h != nil && h.activity.enter() == nil {
			defer h.end(context.Background())
		}
	}
	m.tools.StopJobs(sessionID)
}

// workspace is one opening of a session's files.
type workspace struct {
	*tools.Runner
	manager *Manager
	local   *local
	managed bool
	// history is set for a workdir, and base for a managed workspace that began with files.
	history              *history
	sessionID, dir, base string
	closing              sync.Once

	mu sync.Mutex
	// reported is the last checkpoint that the caller knows of.
	reported string
	// warned says that the model has been told that nothing can be saved.
	warned bool
	// omissions were found by a save that Checkpoint has not reported yet.
	omissions []string
}

// Checkpoint saves the workspace. It returns the new checkpoint's ID, which is empty
// if nothing was saved, and a note for the model on what was left out. A workspace with
// too many files is no error: the work goes on unsaved, and the model is told once.
func (w *workspace) Checkpoint(ctx context.Context) (id, note string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.managed {
		return w.checkpointWorkdir(ctx)
	}
	if w.manager.mayWriteUnseen(w.local.dir) {
		w.local.withTracker((*tracker).suspect)
	}
	id, omissions, err := w.manager.save(ctx, w.local, w.reported)
	if errors.Is(err, errTooMany) {
		if !w.warned {
			note = fmt.Sprintf("No change to the workspace is being saved, because %v. Remove those that are not needed.", err)
		}
		w.warned = true
		return "", note, nil
	}
	if err != nil {
		return "", "", fmt.Errorf("checkpoint: %w", err)
	}
	w.warned = false
	if id == w.reported {
		return "", "", nil
	}
	omissions = append(w.omissions, omissions...)
	w.reported, w.omissions = id, nil
	return id, omissionNote(omissions), nil
}

func (w *workspace) Close() {
	w.closing.Do(func() {
		w.Runner.Close()
		if w.local.withTracker((*tracker).rest); !w.managed {
			w.history.withTracker((*tracker).rest)
		}
		// This dates the folder for Sweep. A workdir session that ran no command has none.
		_, _ = touch(w.local.dir)
		w.manager.release(w.local)
	})
}
