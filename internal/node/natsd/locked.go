package natsd

import (
	"cmp"
	"errors"
	"time"
)

// nats-server 2.15 locks a stream for good if a purge's own write meets a full disk. It logs
// nothing, and from then on it neither describes its streams nor shuts down. The node avoids
// that where it can: see journal.Options.MakeRoom and Link.StopReplica. This file is for the rest.

// A call to the server is waited for in steps, so that a process which was frozen does not blame it.
const (
	lockStep     = time.Second
	stalledAfter = 10
	lockedAfter  = 60
)

var errLocked = errors.New("the node's NATS server has locked up; restart the node, which loses nothing")

// unlessLocked runs call, which waits for the server, and reports false if that never ends.
func (e *embedded) unlessLocked(call func()) bool {
	if e.locked() {
		return false
	}
	done := make(chan struct{})
	go func() { call(); close(done) }()
	for steps := range lockedAfter {
		if steps == stalledAfter {
			e.stalled.Add(1)
			defer e.stalled.Add(-1)
		}
		select {
		case <-done:
			return true
		case <-time.After(cmp.Or(e.lockStep, lockStep)):
		}
	}
	e.giveUp(errLocked)
	return false
}

func (e *embedded) locked() bool { return errors.Is(e.failure(), errLocked) }
