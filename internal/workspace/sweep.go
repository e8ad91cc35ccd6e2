package workspace

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"harness-node/events"
)

const (
	// keepWarm is how long an unused workspace stays in memory. It also covers the
	// time between cloning a new session's files and opening its journal.
	keepWarm = 2 * time.Minute
	// keepCopy is how long an unused local copy stays on disk. No background job runs as long.
	keepCopy = 25 * time.Hour
)

// Remove stops a session's jobs and deletes its local copy and private folders, never a workdir.
func (m *Manager) Remove(sessionID string) error {
	if !events.ValidSessionID(sessionID) {
		return nil
	}
	m.tools.StopJobs(sessionID)
	l := m.acquire(sessionID)
	defer m.release(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remove()
}

// Sweep frees what unused sessions hold on this node: all of it if the session is gone,
// else whatever has lain for a day and can be restored. Call it every few minutes.
func (m *Manager) Sweep(now time.Time, gone func(sessionID string) bool) error {
	m.mu.Lock()
	maps.DeleteFunc(m.locals, func(_ string, l *local) bool { return l.users == 0 && now.Sub(l.lastUsed) > keepWarm })
	m.mu.Unlock()
	folders, err := os.ReadDir(m.dir)
	for _, folder := range folders {
		id := folder.Name()
		if events.ValidSessionID(id) && (gone(id) || m.expired(id, now)) {
			err = errors.Join(err, m.removeIfUnused(id))
		}
	}
	return err
}

func (m *Manager) expired(sessionID string, now time.Time) bool {
	dir := filepath.Join(m.dir, sessionID)
	if info, err := os.Stat(dir); err != nil || now.Sub(info.ModTime()) < keepCopy {
		return false
	}
	copied, _ := readMarker(dir)
	return !copied.Unsaved
}

// removeIfUnused makes whoever opens the session meanwhile wait, and then restore it.
func (m *Manager) removeIfUnused(sessionID string) error {
	m.mu.Lock()
	if m.locals[sessionID] != nil {
		m.mu.Unlock()
		return nil
	}
	l := &local{dir: filepath.Join(m.dir, sessionID), users: 1}
	m.locals[sessionID] = l
	l.mu.Lock()
	m.mu.Unlock()

	defer m.release(l)
	defer l.mu.Unlock()
	m.tools.StopJobs(sessionID)
	return l.remove()
}
