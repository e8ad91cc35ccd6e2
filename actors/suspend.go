package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

// ErrSuspended refuses work on a node that is short of disk space.
var ErrSuspended = refusal.New(refusal.Unavailable, "the node's disk is full: delete sessions or free some room")

// Suspend is a drain that can be undone. While it is on, the node starts no task, and releases
// each session once its running tool has finished. Other nodes take those up, or this one
// does afterwards. Commands that start no work, such as an abort, are still carried out.
func (s *Supervisor) Suspend(on bool) {
	if s.suspended.Swap(on) == on {
		return
	}
	s.mu.Lock()
	handles := slices.Collect(maps.Values(s.held))
	s.mu.Unlock()
	for _, h := range handles {
		s.system.Root.Send(h.pid, alarm{})
	}
}

// Suspended reports whether Suspend is on.
func (s *Supervisor) Suspended() bool { return s.suspended.Load() }

// Holds reports whether the session is in this node's memory.
func (s *Supervisor) Holds(sessionID string) bool { return s.find(sessionID) != nil }

// leaving reports whether the actor is to give up its session as soon as it can.
func (a *sessionActor) leaving() bool { return a.draining || a.Suspended() }

// refuseIfSuspended keeps new work from taking the room that is left for winding down.
// In a cluster a session can still be created, since it will work on another node.
func (a *sessionActor) refuseIfSuspended(command session.Command) error {
	_, creates := command.(session.Create)
	if a.Suspended() && (session.StartsWork(command) || creates && a.Peers.Alone()) {
		return ErrSuspended
	}
	return nil
}

// taskFailed deals with a task whose outcome could not be kept. If the store has no room for
// it, doing the work again would only fail again, so the session stops. A suspended node
// need not stop it, since it waits for room before it goes on.
func (a *sessionActor) taskFailed(err error) error {
	if !errors.Is(err, journal.ErrFull) || a.Suspended() {
		return err
	}
	a.running = nil
	return a.record(&events.StopDecided{Reason: events.PauseDiskFull, Detail: session.ErrorText(err)})
}

// awaitSuspension holds back an outcome that would pause a goal because a disk is full. If that
// is the node's own disk, the node is about to be suspended. That cancels the task, which is
// then done again elsewhere or later, and the outcome is dropped.
func awaitSuspension(ctx context.Context, outcome session.Outcome) {
	var failure string
	switch o := outcome.(type) {
	case session.Blocked:
		failure = o.Reason
	case session.Prepared:
		failure = fmt.Sprint(o.Err)
	}
	// The error may be git's or a shell's, so only its words are left.
	if strings.Contains(strings.ToLower(failure), "no space left on device") {
		_ = clock.Sleep(ctx, retryPause)
	}
}
