package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/watch"
)

// overlaySupport is what the sandbox, the kernel and the file system allow.
type overlaySupport struct {
	work bool
	// notify says that a watch on the upper folder hears of writes through the overlay, as it does since Linux 6.5.
	notify bool
}

// findSupport returns a function that finds that out by trying. It tries again if the machine was only short of something.
func (m *Manager) findSupport() func() overlaySupport {
	var mu sync.Mutex
	var can overlaySupport
	known := m.sandbox.Mode() != sandbox.ModeOn
	return func() overlaySupport {
		mu.Lock()
		defer mu.Unlock()
		if !known {
			notify, err := m.tryOverlay()
			can, known = overlaySupport{err == nil, notify}, !sandbox.IsShortage(err)
		}
		return can
	}
}

func (m *Manager) tryOverlay() (notify bool, err error) {
	scratch, discard, err := m.Scratch()
	if err != nil {
		return false, err
	}
	defer discard()
	lower, upper := filepath.Join(scratch, "lower"), filesIn(scratch)
	if err := errors.Join(os.MkdirAll(filepath.Join(lower, "a", "b"), 0o700), os.Mkdir(upper, 0o700)); err != nil {
		return false, err
	}
	m.sandbox.SetOverlays(privateIn(scratch), []jail.Overlay{{Dir: upper, Upper: upper, Work: workFor(upper), Lower: []string{lower}}})
	defer m.sandbox.SetOverlays(privateIn(scratch), nil)
	err = m.reach(scratch, func(dir string) error {
		// To replace a folder takes all that an overlay needs of a file system.
		folder := filepath.Join(dir, "a", "b")
		if err := errors.Join(os.Remove(folder), os.Mkdir(folder, 0o700)); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(dir, "file"))
		if err != nil {
			return err
		}
		heard := watch.New(upper)
		defer heard.Rest()
		heard.Changed()
		heard.AddFolder(".")
		heard.AddFile("file")
		err = file.Close() // which is also how a write through a memory mapping shows
		changed, _ := heard.Changed()
		notify = slices.Contains(changed, "file")
		return err
	})
	return notify, err
}
