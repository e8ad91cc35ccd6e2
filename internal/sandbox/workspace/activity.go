package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// beatEvery is how often a session at work notes that it still is.
	beatEvery = 100 * time.Millisecond
	// unwrittenFor bounds how long the kernel keeps a file's new time from the disk.
	unwrittenFor = time.Minute
)

// activity knows when a session may be changing its workdir: during a call, and while it has
// background jobs. For that time a file exists whose date keeps a little ahead of the clock.
// Commands die with their node, so after a crash the date tells the session's changes from
// those that the user made later. The file goes once a look has seen all that the session did.
type activity struct {
	file    string
	hasJobs func() bool

	mu    sync.Mutex
	calls int
	// timer is set while the session is at work.
	timer *time.Timer
}

func (a *activity) enter() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		if err := errors.Join(os.WriteFile(a.file, []byte(bootID()), 0o600), a.date(), syncFolder(filepath.Dir(a.file))); err != nil {
			return err
		}
		a.timer = time.AfterFunc(beatEvery, a.beat)
	}
	a.calls++
	return nil
}

func (a *activity) date() error { return os.Chtimes(a.file, time.Time{}, time.Now().Add(2*beatEvery)) }

func (a *activity) beat() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		return
	}
	_ = a.date() // the next beat tries again
	if a.calls > 0 || a.hasJobs() {
		a.timer.Reset(beatEvery)
	} else {
		a.timer = nil
	}
}

// leave undoes enter. seen says that a look has found all that the session did.
func (a *activity) leave(seen bool) {
	a.mu.Lock()
	if a.calls--; a.calls == 0 && seen {
		a.timer.Stop()
		a.timer = nil
	}
	a.mu.Unlock()
	if seen {
		a.forget()
	}
}

func (a *activity) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		_ = os.Remove(a.file) // if it stays, its date is in the past
	}
}

// status says whether the session is at work or else, if some of its work is unseen, until when it was.
func (a *activity) status() (atWork bool, until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		return true, time.Time{}
	}
	info, err := os.Stat(a.file)
	if err != nil {
		return false, time.Time{}
	}
	if boot, _ := os.ReadFile(a.file); string(boot) != bootID() {
		return false, info.ModTime().Add(unwrittenFor)
	}
	return false, info.ModTime()
}
