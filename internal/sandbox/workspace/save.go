package workspace

import (
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"harness-node/internal/sandbox/watch"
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

	// watch is that of the folder named followed, if it is large enough to have one.
	followed string
	watch    *watch.Set
	// merged is set if the folder is the upper one of an overlay. It is the path of the overlay itself.
	merged string
	// handedOut are the changes that the last scan found, which its caller may have failed to keep.
	handedOut tree
}

var errNoRoom = errors.New("the files exceed the workspace's limits")

func newTracker(b blobs, limits Limits, saved *checkpoint) *tracker {
	return &tracker{blobs: b, limits: limits, saved: saved, clean: map[name]fingerprint{}}
}

// save makes a checkpoint if dir has changed, and lists what it newly left out. The files'
// content is uploaded before the manifest that names it, so a checkpoint that exists is
// complete.
func (t *tracker) save(ctx context.Context, dir, clock string) (omissions []string, err error) {
	changes, clean, err := t.scan(ctx, dir, clock)
	omissions = t.limits.omissions(t.saved, changes)
	if err == nil && len(changes) > 0 {
		err = t.saved.extend(ctx, t.blobs, changes)
	}
	if err == nil {
		t.markClean(changes, clean)
	}
	return omissions, err
}

// scan stores the content of what has changed in dir, and returns the changes together with
// the files that need not be read again. The caller has to keep both.
//
// clock is a folder of the node's. scan touches it before it reads any file, to learn the
// time as file systems stamp it; settled says why.
func (t *tracker) scan(ctx context.Context, dir, clock string) (changes tree, clean map[name]fingerprint, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	defer func() {
		if t.handedOut = changes; err != nil {
			t.suspect()
		}
	}()
	var merged *os.Root
	if t.merged != "" {
		if merged, err = os.OpenRoot(t.merged); err != nil {
			return nil, nil, err
		}
		defer merged.Close()
	}
	s, err := t.survey(ctx, root, merged)
	if err != nil {
		return nil, nil, err
	}
	s.visitLeftOut()
	files, readAt := s.admit(), int64(0)
	if t.whole && s.found.exceedsLimits() {
		return s.found, nil, errNoRoom
	}
	if len(files) > 0 {
		if readAt, err = touch(clock); err != nil {
			return nil, nil, err
		}
		if err := s.read(ctx, t.blobs, files); err != nil {
			return nil, nil, err
		}
	}
	return s.last.changesTo(s.found), settled(files, readAt), nil
}

// coarsestTick is the longest step of any file system's clock, which is that of FAT.
const coarsestTick = 2 * time.Second

// settled picks the files whose next change will show. One that changed in the very tick in
// which it was read could change once more and keep its fingerprint. A time in round
// hundredths of a second gives away a file system with long ticks.
func settled(read []unread, readAt int64) map[name]fingerprint {
	clean := make(map[name]fingerprint, len(read))
	for _, u := range read {
		tickEnd := u.Changed
		if tickEnd%int64(10*time.Millisecond) == 0 {
			tickEnd += int64(coarsestTick)
		}
		if tickEnd < readAt {
			clean[u.path] = u.fingerprint
		}
	}
	return clean
}

func (t *tracker) markClean(changes tree, clean map[name]fingerprint) {
	for p := range changes {
		delete(t.clean, p)
	}
	maps.Copy(t.clean, clean)
}

// distrust has the next scan visit everything, and read some files whatever their fingerprints
// say. A write through a memory mapping can leave a fingerprint as it was.
func (t *tracker) distrust(reread func(path string) bool) {
	if t.suspect(); reread != nil {
		maps.DeleteFunc(t.clean, func(p name, _ fingerprint) bool { return !inRepository(p) && reread(string(p)) })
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
	return fingerprintOf(info).Changed, nil
}

// exceedsLimits reports whether the tree lacks files for want of room.
func (t tree) exceedsLimits() bool {
	for _, e := range t {
		if e.tooLarge() {
			return true
		}
	}
	return false
}
