package sandbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/util/clock"
)

const (
	// hideWithin is how long Hide waits for the commands that can still read a file.
	hideWithin = 10 * time.Second
	hidePoll   = 20 * time.Millisecond
)

// offer is what the host offers while a set of paths is protected. It is surveyed
// when the first command runs, which keeps start-up quick.
type offer struct {
	protected []string
	host      func() host
}

func (s *Sandbox) host() host { return s.offer.Load().host() }

func (s *Sandbox) protect(paths []string) {
	s.offer.Store(&offer{paths, sync.OnceValue(func() host { return survey(s.config, paths) })})
}

// Hide protects more files, as New does, from the next tool call on. The mounts of a box that is
// open cannot be changed, so one that shows such a file ends with its last command. The error
// says that a command or a job outlasted the wait for that. Calls must not overlap.
func (s *Sandbox) Hide(ctx context.Context, files []string) error {
	protected := s.offer.Load().protected
	if slices.ContainsFunc(files, func(file string) bool { return !slices.Contains(protected, file) }) {
		s.protect(slices.Concat(protected, files))
	}
	if s.config.Mode == ModeOff {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hideWithin)
	defer cancel()
	for _, file := range realPaths(files) {
		for s.boxes.retireShowing(file) {
			if clock.Sleep(ctx, hidePoll) != nil {
				return fmt.Errorf("a command that is running can read %s; later ones cannot, so try again when it has ended", file)
			}
		}
	}
	return nil
}

// retireShowing ends each box that shows a file, and reports whether one is still in use.
func (bs *boxes) retireShowing(file string) (inUse bool) {
	bs.mu.Lock()
	all := slices.Collect(maps.Values(bs.open))
	bs.mu.Unlock()
	for _, b := range all {
		if <-b.ready; b.err != nil {
			continue
		}
		if m, _ := b.view.mountOf(file); m.Kind == jail.ReadOnly || m.Kind == jail.Writable {
			b.change(func() { b.retired, inUse = true, inUse || b.users > 0 })
		}
	}
	return inUse
}
