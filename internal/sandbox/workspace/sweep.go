package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"harness-node/events"
	"harness-node/internal/sandbox"
)

const (
	// keepInMemory is how long an unused workspace stays in memory. It also covers the
	// time between cloning a new session's files and opening its journal.
	keepInMemory = 2 * time.Minute
	// keepCache is how long an unused build cache stays. A night's goals would fill a disk with them.
	keepCache = 15 * time.Minute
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
	return m.remove(l)
}

// Sweep frees the disk space of sessions that are not in use on this node. Call it every
// few minutes.
//
// A session that is gone loses everything. Any other loses its build cache after
// keepCache, and its local copy after keepCopy, unless that copy holds files which no
// checkpoint could save. A workdir's history stays as long as its session. What a crash left
// for the user's git to run is disabled, also if its session never goes on.
func (m *Manager) Sweep(now time.Time, gone func(sessionID string) bool) error {
	m.mu.Lock()
	maps.DeleteFunc(m.locals, func(id string, l *local) bool {
		return l.users == 0 && now.Sub(l.lastUsed) > keepInMemory && !m.tools.HasJobs(id)
	})
	m.mu.Unlock()
	m.oldest.sweep()
	folders, err := os.ReadDir(m.dir)
	for _, folder := range folders {
		id := folder.Name()
		info, statErr := folder.Info()
		if statErr != nil || !events.ValidSessionID(id) {
			continue
		}
		if private := privateIn(filepath.Join(m.dir, id)); exists(sandbox.GuardRecord(private)) {
			_ = m.ifUnused(id, func(*local) error { m.sandbox.Recover(private); return nil }) // it logs a failure
		}
		switch unused := now.Sub(info.ModTime()); {
		case gone(id) || unused >= keepCopy && m.restorable(id):
			err = errors.Join(err, m.ifUnused(id, func(l *local) error {
				m.tools.StopJobs(id)
				return m.remove(l)
			}))
		case unused >= keepCopy && exists(historyIn(filepath.Join(m.dir, id))):
			err = errors.Join(err, m.ifUnused(id, func(l *local) error {
				m.tools.StopJobs(id)
				return removeAll(privateIn(l.dir))
			}))
		case unused >= keepCache && !m.tools.HasJobs(id):
			err = errors.Join(err, m.ifUnused(id, func(l *local) error {
				m.unlay(l)
				return removeAll(sandbox.CacheDir(privateIn(l.dir)))
			}))
		}
	}
	return errors.Join(err, m.sweepBases(now))
}

func (m *Manager) restorable(sessionID string) bool {
	dir := filepath.Join(m.dir, sessionID)
	copied, _ := readMarker(dir)
	return !copied.Unsaved && !exists(historyIn(dir))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// ifUnused calls remove unless the session is in use. It locks the copy before it lets go
// of the Manager's lock, so whoever opens the session meanwhile waits until remove is
// done, and never sees half a copy.
func (m *Manager) ifUnused(sessionID string, remove func(*local) error) error {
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
	return remove(l)
}
