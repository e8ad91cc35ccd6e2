package backlog

import (
	"time"

	"harness-node/events"
)

// A node cannot tell which session brought it down. So the suspects come back one at a time, and
// the next crash counts only against the one on trial. A trial ends when the session makes progress or
// gives up its place. One that does neither goes on working, but holds up the next only for a while.
//
// Most suspects are bystanders, so the first trial is short. Only the few that another crash
// finds at work become prime suspects. They wait in a line of their own, for a long one.
const (
	// A first trial takes firstTrial, or less if the line would then take longer than firstTrials.
	firstTrial  = 2 * time.Second
	firstTrials = time.Minute
	primeTrial  = 5 * time.Minute
	// planLag is the most by which a plan comes after the end of a trial. The next trial makes up for that.
	planLag = 100 * time.Millisecond
)

// trials is the line of the suspects of one degree, on this node.
type trials struct {
	// size counts the suspects, and peak is the most that there have been since a trial last began with no other.
	size, peak int
	// current is on trial until then.
	current *item
	until   time.Time
}

// onTrial reports whether the last one to be tried is still at work as a suspect of that degree.
func (t *trials) onTrial(degree events.Suspicion) bool {
	return t.current != nil && t.current.placed && t.current.needs().suspicion == degree
}

// awaitsTrial reports whether a session has to wait for the end of another's trial.
func (b *Backlog) awaitsTrial(n needs, now time.Time) bool {
	t := b.trials[n.suspicion]
	return t != nil && t.onTrial(n.suspicion) && now.Before(t.until)
}

// beginTrial is for any item that is about to be given a place.
func (b *Backlog) beginTrial(it *item, now time.Time) {
	degree := it.needs().suspicion
	t := b.trials[degree]
	if t == nil {
		return
	}
	t.peak = max(t.peak, t.size)
	length := primeTrial
	if degree == events.Suspect {
		length = min(firstTrial, firstTrials/time.Duration(t.peak))
	}
	if t.onTrial(degree) {
		now = now.Add(-min(planLag, now.Sub(t.until)))
	}
	if t.current, t.until = it, now.Add(length); t.size == 1 {
		t.peak = 0
	}
}

// Cleared notes that a suspect with a place has made progress.
func (b *Backlog) Cleared(sessionID string) {
	b.revise(sessionID, func(n *needs) { n.suspicion = "" })
}
