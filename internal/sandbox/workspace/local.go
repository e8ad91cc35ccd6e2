package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

var bootID = sync.OnceValue(readBootID)

// marker says where a local copy stands. Without one, the copy is worth nothing.
type marker struct {
	// At is the copy's last checkpoint. The journal may not have got further than Before.
	At     string `json:"at"`
	Before string `json:"before"`
	// Boot ties the copy to one run of the machine: its files are not synced,
	// so a power cut may have emptied them.
	Boot string `json:"boot"`
	// Unsaved says that the copy holds files that no checkpoint has room for.
	Unsaved bool `json:"unsaved,omitzero"`
	// Layered says that it lies over the files of its base, and holds only what differs.
	Layered bool `json:"layered,omitzero"`
}

// covers reports whether the copy is at a checkpoint, or ahead of it by its own work.
func (m marker) covers(checkpoint string) bool {
	return m.Boot == bootID() && (checkpoint == m.At || checkpoint == m.Before)
}

// local is what this node has of one session.
type local struct {
	dir string
	// users, lastUsed and workdir are guarded by the Manager's lock.
	users    int
	lastUsed time.Time
	workdir  string

	mu sync.Mutex
	// tracker is nil until the copy is opened, and again once it has lain unused.
	tracker *tracker
	// history is the same for a session that has a workdir.
	history *history
	// layered is as in the marker.
	layered bool
	// To change share takes the lock of bases too, and to read it either. recalled says that it
	// has been read from the disk, and warmed that the cache has been put on the base.
	share            share
	recalled, warmed bool

	// untouched is the offer that the session started from, until an agent has had a say in anything.
	untouched atomic.Pointer[offer]
}

func filesIn(dir string) string   { return filepath.Join(dir, "files") }
func privateIn(dir string) string { return filepath.Join(dir, "private") }
func markerIn(dir string) string  { return filepath.Join(dir, "marker.json") }

func readMarker(dir string) (m marker, ok bool) {
	data, err := os.ReadFile(markerIn(dir))
	return m, err == nil && json.Unmarshal(data, &m) == nil
}

// writeJSON replaces a file in one step.
func writeJSON[T marker | share](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	draft := path + ".new"
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// mark records that the copy is at a checkpoint. The caller holds mu.
func (l *local) mark(id string) error { return l.markBetween(id, id) }

func (l *local) markBetween(before, id string) error {
	return writeJSON(markerIn(l.dir), marker{At: id, Before: before, Boot: bootID(), Unsaved: l.tracker.saved.exceedsLimits(), Layered: l.layered})
}

// bringTo makes the local copy match the checkpoint id. It keeps a copy whose marker shows
// that it is at that checkpoint or ahead of it, and restores any other.
//
// The order of a restore matters. Background jobs are stopped first, so that none writes
// into the new files. The marker is removed before the files and written after them, so a
// crash in between leaves a copy that the next call restores again.
func (m *Manager) bringTo(ctx context.Context, sessionID string, l *local, id string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := m.recall(l); err != nil {
		return err
	}
	if l.tracker == nil || l.tracker.saved.id() != id {
		saved, err := m.load(ctx, sessionID, id)
		if err != nil {
			return err
		}
		l.tracker = newTracker(m.blobs(sessionID), m.limits, saved)
	}
	if at, ok := readMarker(l.dir); ok && at.covers(id) && exists(filesIn(l.dir)) && (!at.Layered || l.share.Start != "") {
		l.layered, at.At, at.Before = at.Layered, id, id
		m.layOverlays(l)
		return writeJSON(markerIn(l.dir), at)
	}
	m.tools.StopJobs(sessionID)
	l.untouched.Store(nil)
	clear(l.tracker.clean)
	if err := errors.Join(m.discard(l), os.MkdirAll(l.dir, 0o700)); err != nil {
		return err
	}
	if err := m.restoreCopy(ctx, sessionID, l); err != nil {
		return fmt.Errorf("restoring the workspace: %w", err)
	}
	return l.mark(id)
}

// restoreCopy writes only what differs from the session's base, if this node has that.
func (m *Manager) restoreCopy(ctx context.Context, sessionID string, l *local) error {
	if err := os.Mkdir(filesIn(l.dir), 0o700); err != nil {
		return err
	}
	if s := l.share; s.Bytecode != "" { // it would stand in the way, and warm puts it back
		s.Bytecode, l.warmed = "", false
		if err := m.setShare(l, s); err != nil {
			return err
		}
	}
	var under tree
	if id := l.share.Checkpoint; id != "" {
		if start, err := m.load(ctx, sessionID, id); err == nil { // the session's own checkpoint may not rest on it
			under, l.layered = start.tree(), true
		}
	}
	m.layOverlays(l)
	return m.reach(l.dir, func(dir string) error { return restoreOver(ctx, l.tracker.blobs, under, l.tracker.saved.tree(), dir) })
}

// reach gives use the path at which the node sees the files in a session's folder.
func (m *Manager) reach(folder string, use func(dir string) error) error {
	defer m.sandbox.Hold(privateIn(folder))()
	dir, err := m.sandbox.Reach(privateIn(folder), filesIn(folder))
	if err != nil {
		return err
	}
	return use(dir)
}

// discard removes the marker first, so that half a copy never passes for a whole one.
func (m *Manager) discard(l *local) error {
	if err := os.Remove(markerIn(l.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m.unlay(l)
	l.layered = false
	return removeAll(filesIn(l.dir))
}

// remove deletes all that the node has of the session. The caller holds mu.
func (m *Manager) remove(l *local) error {
	l.tracker, l.history, l.warmed, l.recalled = nil, nil, false, false
	l.untouched.Store(nil)
	if err := m.discard(l); err != nil {
		return err
	}
	m.bases.pin(l, share{})
	return removeAll(l.dir)
}

// save makes a checkpoint, and returns its ID. before is the last checkpoint that the
// journal is known to hold. The marker names both, because the node may die before the new
// ID reaches the journal, and the copy is good in either case.
func (m *Manager) save(ctx context.Context, l *local, before string) (id string, omissions []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, own := l.tracker, filesIn(l.dir)
	if t == nil {
		return "", nil, errRemoved
	}
	err = m.reach(l.dir, func(dir string) (err error) {
		if t.merged = ""; l.layered {
			t.merged = dir
		}
		if !l.layered || m.bases.overlays().notify {
			t.follow(own)
		}
		omissions, err = t.save(ctx, own, l.dir)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	if id = t.saved.id(); id != before {
		err = l.markBetween(before, id)
	}
	return id, omissions, err
}

var errRemoved = errors.New("the workspace has been removed")

// withTracker calls use, unless the copy has been removed.
func (l *local) withTracker(use func(*tracker)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tracker != nil {
		use(l.tracker)
	}
}

// adopt takes a folder that t has saved as the copy, unless there is one already.
func (m *Manager) adopt(l *local, folder string, t *tracker) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := readMarker(l.dir); ok {
		return nil
	}
	if err := errors.Join(m.discard(l), os.MkdirAll(l.dir, 0o700)); err != nil {
		return err
	}
	if err := os.Rename(folder, filesIn(l.dir)); err != nil {
		return err
	}
	l.tracker = t
	return l.mark(t.saved.id())
}

// adoptPool has a copy that was saved to a pool go on in the session's own objects.
func (l *local) adoptPool(own blobs, p *pool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tracker == nil {
		return errRemoved
	}
	l.tracker.blobs, l.tracker.saved = own, p.saved.branch()
	return l.mark(p.saved.id())
}
