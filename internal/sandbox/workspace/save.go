package workspace

import (
	"context"
	"errors"
	"os"
	"time"
)

// tracker follows one folder from checkpoint to checkpoint.
type tracker struct {
	blobs  blobs
	limits Limits
	saved  *checkpoint
	// clean holds the files that are known to match saved.
	clean map[name]fingerprint
	// whole makes save fail with errNoRoom, before any upload, instead of leaving large files out.
	whole bool
}

var errNoRoom = errors.New("the files exceed the workspace's limits")

func newTracker(b blobs, limits Limits, saved *checkpoint) *tracker {
	return &tracker{blobs: b, limits: limits, saved: saved, clean: map[name]fingerprint{}}
}

// save makes a checkpoint if dir has changed, and lists what it newly left out. The files'
// content is uploaded before the manifest that names it, so a checkpoint that exists is
// complete.
//
// clock is a folder on the same file system. save touches it before it reads any file, to
// learn the time as that file system stamps it; markClean says why.
func (t *tracker) save(ctx context.Context, dir, clock string) (omissions []string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	s := &scan{root: root, limits: t.limits, last: t.saved.files, clean: t.clean, found: make(tree, len(t.saved.files))}
	if err := s.walk(ctx, "."); err != nil {
		return nil, err
	}
	files, readAt := s.admit(), int64(0)
	if t.whole && s.found.exceedsLimits() {
		return t.limits.omissions(s.last, s.found), errNoRoom
	}
	if len(files) > 0 {
		if readAt, err = touch(clock); err != nil {
			return nil, err
		}
		if err := s.read(ctx, t.blobs, files); err != nil {
			return nil, err
		}
	}
	changes := s.last.changesTo(s.found)
	omissions = t.limits.omissions(s.last, changes)
	if len(changes) > 0 {
		if err := t.saved.extend(ctx, t.blobs, changes); err != nil {
			return nil, err
		}
	}
	t.markClean(changes, files, readAt)
	return omissions, nil
}

// markClean notes the files that need not be read again. One that changed in the very
// tick in which it was read could change once more and keep its fingerprint.
func (t *tracker) markClean(changes tree, read []unread, readAt int64) {
	for p := range changes {
		delete(t.clean, p)
	}
	for _, u := range read {
		if u.changed < readAt {
			t.clean[u.path] = u.fingerprint
		}
	}
}

// touch returns the time by the file system's own clock, however coarse that is.
func touch(path string) (int64, error) {
	if err := os.Chtimes(path, time.Time{}, time.Now()); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return fingerprintOf(info).changed, nil
}

// exceedsLimits reports whether the tree lacks files for want of room.
func (t tree) exceedsLimits() bool {
	for _, e := range t {
		if e.Omitted == omitOversized || e.Omitted == omitOverflow {
			return true
		}
	}
	return false
}
