// Package disk keeps room on a node's disk for the journal, so that sessions can be stopped
// and deleted however full it gets. There are three lines of defence:
//
//   - Below a margin of free space the disk is short, and the node starts no work.
//   - Below half of that margin, large objects wait, which leaves the rest to events.
//   - A reserve file takes up room that is given back if something fills the disk all the same.
package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"harness-node/events/journal"
	"harness-node/internal/util/clock"
)

const (
	// The margin and the reserve each take an eighth of the disk, up to these sizes.
	maxMargin  = 256 << 20
	maxReserve = 32 << 20
	// minRelease is enough for a server to start and delete a session.
	minRelease = 2 << 20

	// Lately is the least time over which a session's writes count against it.
	Lately = time.Minute
	// awaitLimit bounds an object's wait for room.
	awaitLimit = 30 * time.Second
	awaitPoll  = 100 * time.Millisecond
)

// Usage is the size of a disk, and what of it this user may still write, in bytes.
type Usage struct{ Free, Total int64 }

// Margin is the free space below which the disk is short.
func (u Usage) Margin() int64 { return min(u.Total/8, maxMargin) }

// Short reports whether the disk is short of room. One that was has to gain
// somewhat more than the margin, so that work does not start and stop by turns.
func (u Usage) Short(was bool) bool {
	if was {
		return u.Free < u.Margin()*5/4
	}
	return u.Free < u.Margin()
}

// Exhausted reports whether even the journal is about to fail.
func (u Usage) Exhausted() bool { return u.Total > 0 && u.Free < minRelease }

// Gone reports whether any write may fail.
func (u Usage) Gone() bool { return u.Total > 0 && u.Free < minRelease/8 }

// Space is the room on the disk of one data folder. It is safe for concurrent use.
type Space struct {
	dir string

	mu sync.Mutex
	// stored counts the bytes of objects by session, in the period since began and in the one before.
	stored, storedBefore map[string]int64
	began, roomyAt       time.Time
}

// New returns the Space of a folder, and touches nothing.
func New(dir string) *Space { return &Space{dir: dir} }

// Usage measures the disk. One that cannot be measured is never short.
func (s *Space) Usage() Usage {
	if usage, err := Measure(s.dir); err == nil {
		return usage
	}
	return Usage{}
}

// Await counts an object's bytes against a session, and waits while they would take the last
// of the margin. needed reports whether the store depends on this disk at present.
func (s *Space) Await(ctx context.Context, sessionID string, bytes int, needed func() bool) error {
	s.mu.Lock()
	s.age()
	s.stored[sessionID] += int64(bytes)
	s.mu.Unlock()
	for giveUp := time.Now().Add(awaitLimit); ; {
		if usage := s.Usage(); usage.Total == 0 || usage.Free-int64(bytes) >= usage.Margin()/2 || !needed() {
			return nil
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("%w: what is left of %s is kept for events", journal.ErrFull, s.dir)
		}
		if err := clock.Sleep(ctx, awaitPoll); err != nil {
			return err
		}
	}
}

// StoredLately returns the bytes that a session has stored in the last minute or two.
func (s *Space) StoredLately(sessionID string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.age()
	return s.stored[sessionID] + s.storedBefore[sessionID]
}

func (s *Space) age() {
	if age := time.Since(s.began); age > Lately {
		if s.storedBefore = s.stored; age > 2*Lately {
			s.storedBefore = nil
		}
		s.stored, s.began = map[string]int64{}, time.Now()
	}
}

// DecliningSince returns the time from which writes count against a session: when the disk last had
// twice the margin free, so that a slow writer is found too, or else a minute ago. It has to be given each measurement.
func (s *Space) DecliningSince(usage Usage) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.roomyAt.IsZero() || usage.Free >= 2*usage.Margin() {
		s.roomyAt = time.Now()
	}
	return time.Now().Add(-max(Lately, time.Since(s.roomyAt)))
}

// WrittenSince returns the room taken by the files under dir that have changed since a time.
func WrittenSince(dir string, since time.Time) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // what cannot be read is passed over
		if taken, changed, err := roomTaken(path, false); err == nil && changed.After(since) {
			bytes += taken
		}
		return nil
	})
	return bytes
}

func (s *Space) reserveFile() string { return filepath.Join(s.dir, "reserve") }

func (s *Space) reserved() int64 {
	info, err := os.Stat(s.reserveFile())
	if err != nil {
		return 0
	}
	return info.Size()
}

// Reserve brings the reserve to its full size, if the disk can spare that.
func (s *Space) Reserve() error {
	usage := s.Usage()
	size := min(usage.Total/8, maxReserve)
	missing := size - s.reserved()
	if usage.Free -= missing; missing <= 0 || usage.Short(true) {
		return nil
	}
	f, err := os.OpenFile(s.reserveFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(allocate(f, size), f.Close())
}

// Release gives back half of the reserve. Whatever filled the disk may take that too,
// and the other half is then still there for a deletion.
func (s *Space) Release() {
	size := s.reserved()
	_ = os.Truncate(s.reserveFile(), max(0, size-max(size/2, minRelease))) // there may be none
}

// ReleaseSpare is Release, unless that would leave too little for a restart and a deletion.
func (s *Space) ReleaseSpare() {
	if s.reserved() >= 4*minRelease {
		s.Release()
	}
}

// MakeRoom draws on the reserve if the disk is exhausted, for a write that must not fail midway.
// needed reports whether the store depends on this disk at present.
func (s *Space) MakeRoom(needed func() bool) error {
	if !s.Usage().Exhausted() || !needed() {
		return nil
	}
	if s.Release(); s.Usage().Gone() {
		return fmt.Errorf("%w: %s has no room left, and no reserve", journal.ErrFull, s.dir)
	}
	return nil
}

// Unreserve gives back all of it.
func (s *Space) Unreserve() { _ = os.Remove(s.reserveFile()) }

// fill writes noise, which no file system can compress away.
func fill(f *os.File, size int64) error {
	_, err := io.CopyN(f, rand.Reader, size)
	return err
}
