package actors

import (
	"context"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

// renewal is the last renewal of the prompt cache that the actor began.
type renewal struct {
	// due is the time that it was for. One that fails leaves no event, and is not tried again.
	due    time.Time
	cancel context.CancelFunc
}

// endRenewal follows each event, so that a stop does not wait for a renewal.
func (a *sessionActor) endRenewal(body events.Body) {
	if a.renewal.cancel != nil && (a.Stop != nil || session.StopsJobs(body)) {
		a.renewal.cancel()
	}
}

// keepCache starts a renewal beside the running task if one is due, and otherwise
// returns the time at which one will be, or zero.
//
// A renewal counts as in flight, so no other model call begins before it is billed. Its
// generation is never that of the running task, so nothing but its cost is recorded.
func (a *sessionActor) keepCache() time.Time {
	if a.running == nil || a.inFlight > 1 || a.draining {
		return time.Time{}
	}
	w := a.world()
	due := a.RenewalDue(w, a.running)
	if due.IsZero() || due.Equal(a.renewal.due) {
		return time.Time{}
	}
	if w.Now.Before(due) {
		return due
	}
	ctx, cancel := context.WithTimeout(a.life, session.RenewalLead)
	a.renewal = renewal{due, cancel}
	a.launch(ctx, cancel, a.Renewal(w))
	return time.Time{}
}
