package sandbox

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/resources"
)

// Limits are those on each session, with the defaults filled in.
func (s *Sandbox) Limits() resources.Limits { return s.keeper.Limits() }

// Short reports whether the node has too little memory, or too few tasks, for another command.
// It then ends the boxes that only wait for one, since each holds a process.
func (s *Sandbox) Short() bool {
	short := s.keeper.Short()
	if short {
		for _, private := range s.boxes.idle() {
			go s.Release(private)
		}
	}
	return short
}

func (bs *boxes) idle() (privates []string) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	for private, b := range bs.open {
		if b.users == 0 {
			privates = append(privates, private)
		}
	}
	return privates
}

var shortages = []syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.ENOBUFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOSPC}

// IsShortage reports whether Start failed for lack of memory, tasks, descriptors or disk.
// It goes by the words, since those are all that comes of an error inside a jail.
func IsShortage(err error) bool {
	return err != nil && !errors.Is(err, ErrUnavailable) &&
		slices.ContainsFunc(shortages, func(e syscall.Errno) bool { return strings.HasSuffix(err.Error(), e.Error()) })
}

// IsLostJail reports whether Start failed because the jail ended before it had the command.
func IsLostJail(err error) bool { return errors.Is(err, jail.ErrEnded) }
