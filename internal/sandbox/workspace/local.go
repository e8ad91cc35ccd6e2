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
	// warmed says that cache is in force. To change cache takes the lock of bases too, and to read it either.
	warmed bool
	cache  sharedCache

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

func writeMarker(dir string, m marker) error {
	m.Boot = bootID()
	return writeJSON(markerIn(dir), m)
}

// writeJSON replaces a file in one step.
func writeJSON[T marker | sharedCache](path string, value T) error {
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

// bringTo makes the local copy match the checkpoint id. It keeps a copy whose marker shows
// that it is at that checkpoint or ahead of it, and restores any other.
//
// The order of a restore matters. Background jobs are stopped first, so that none writes
// into the new files. The marker is removed before the files and written after them, so a
// crash in between leaves a copy that the next call restores again.
func (l *local) bringTo(ctx context.Context, b blobs, limits Limits, id string, stopJobs func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tracker == nil || l.tracker.saved.id() != id {
		saved, err := load(ctx, b, id, limits.MaxBytes)
		if err != nil {
			return err
		}
		l.tracker = newTracker(b, limits, saved)
	}
	if m, ok := readMarker(l.dir); ok && m.covers(id) {
		if _, err := os.Stat(filesIn(l.dir)); err == nil {
			return writeMarker(l.dir, marker{At: id, Before: id, Unsaved: m.Unsaved})
		}
	}
	stopJobs()
	l.untouched.Store(nil)
	clear(l.tracker.clean)
	if err := l.discard(); err != nil {
		return err
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	if err := restore(ctx, b, l.tracker.saved.files, filesIn(l.dir)); err != nil {
		return fmt.Errorf("restoring the workspace: %w", err)
	}
	return writeMarker(l.dir, marker{At: id, Before: id})
}

// discard removes the marker first, so that half a copy never passes for a whole one.
func (l *local) discard() error {
	if err := os.Remove(markerIn(l.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return removeAll(filesIn(l.dir))
}

// remove deletes all that the node has of the session. The caller holds mu.
func (l *local) remove() error {
	l.tracker, l.history, l.warmed = nil, nil, false
	l.untouched.Store(nil)
	if err := l.discard(); err != nil {
		return err
	}
	return removeAll(l.dir)
}

// save makes a checkpoint, and returns its ID. before is the last checkpoint that the
// journal is known to hold. The marker names both, because the node may die before the new
// ID reaches the journal, and the copy is good in either case.
func (l *local) save(ctx context.Context, before string) (id string, omissions []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tracker == nil {
		return "", nil, errors.New("the workspace has been removed")
	}
	l.tracker.follow(filesIn(l.dir))
	if omissions, err = l.tracker.save(ctx, filesIn(l.dir), l.dir); err != nil {
		return "", nil, err
	}
	if id = l.tracker.saved.id(); id != before {
		err = writeMarker(l.dir, marker{At: id, Before: before, Unsaved: l.tracker.saved.exceedsLimits()})
	}
	return id, omissions, err
}

// withTracker calls use, unless the copy has been removed.
func (l *local) withTracker(use func(*tracker)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tracker != nil {
		use(l.tracker)
	}
}

// adopt takes a folder that t has saved as the copy, unless there is one already.
func (l *local) adopt(folder string, t *tracker) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := readMarker(l.dir); ok {
		return nil
	}
	if err := errors.Join(l.discard(), os.MkdirAll(l.dir, 0o700)); err != nil {
		return err
	}
	if err := os.Rename(folder, filesIn(l.dir)); err != nil {
		return err
	}
	l.tracker = t
	return writeMarker(l.dir, marker{At: t.saved.id(), Before: t.saved.id(), Unsaved: t.saved.files.exceedsLimits()})
}
