package session

import "harness-node/events"

const (
	// One unclean stop is no reason to suspect a session. The next two make it a suspect and
	// a prime suspect, which the backlog lets work only one at a time. The last one pauses it.
	suspectAt, primeSuspectAt, guiltyAt = 2, 3, 4
	// maxRecoveries pauses a session that keeps failing even while it only waits for a place.
	maxRecoveries = 20
)

// Crashes counts the unclean stops since the session's last progress.
type Crashes struct {
	All int `json:"all,omitzero"`
	// AtWork leaves out those that found it queued, when it cannot have brought its node down.
	AtWork int `json:"at_work,omitzero"`
}

// observe comes before the event is applied, and is told whether the session was queued until then.
func (c *Crashes) observe(body events.Body, queued bool) {
	switch body.(type) {
	case *events.SessionRecovered:
		if c.All++; !queued {
			c.AtWork++
		}
	case *events.SessionReleased:
		if c.All = 0; !queued { // a suspect that leaves memory to wait for its trial is still one
			c.AtWork = 0
		}
	default:
		if isProgress(body) {
			*c = Crashes{}
		}
	}
}

func (c Crashes) looping() bool { return c.AtWork >= guiltyAt || c.All >= maxRecoveries }

// Suspicion says how far the session is suspected of bringing its node down.
func (c Crashes) Suspicion() events.Suspicion {
	switch {
	case c.AtWork >= primeSuspectAt:
		return events.PrimeSuspect
	case c.AtWork >= suspectAt:
		return events.Suspect
	}
	return ""
}

// isProgress reports whether an event shows that the session is not what brings its
// node down. A worker's reply does not, since the call that it asks for may be the
// cause, and neither does a result that the runtime wrote in place of running a call.
func isProgress(body events.Body) bool {
	switch body := body.(type) {
	case *events.MessageAdded:
		return body.Message.Role == events.RoleTool && body.Message.Origin != events.OriginRuntime
	case *events.SessionPrepared, *events.SessionStalled, *events.SessionForked, *events.StopDecided,
		*events.TurnStalled, *events.TurnEnd, *events.CompactionFailed, *events.HistoryCompacted,
		*events.GoalStarted, *events.GoalStalled, *events.GoalUpdated, *events.GoalChecked, *events.GoalEval, *events.GoalEvalFailed,
		*events.GoalPaused, *events.GoalResumed, *events.GoalAchieved, *events.GoalCleared:
		return true
	}
	return false
}
