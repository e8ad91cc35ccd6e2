package events

// Cause says why a session has its status, for lists and totals. It is the PauseReason of a
// paused goal, the WaitReason of a waiting session, "ready", "node_down", or else the Status itself.
type Cause string

// The causes that are neither a reason nor a status. They are untyped, or the API's documents would take them for the only ones.
const (
	// CauseReady is that of an achieved goal with something to take: changed files, a branch or a JSON result.
	CauseReady = "ready"
	// CauseNodeDown is that of any unfinished work whose only node is down.
	CauseNodeDown = "node_down"
)

// CauseInfo describes a cause.
type CauseInfo struct {
	Cause Cause `json:"cause"`
	// Status is that of its sessions. It is empty for CauseNodeDown, which several statuses can have.
	Status Status `json:"status"`
	// Title is the cause in words for people.
	Title string `json:"title"`
}

// Causes lists every Cause, from the most urgent.
func Causes() []CauseInfo {
	return []CauseInfo{
		{Cause(StatusApproval), StatusApproval, "Needs approval"},
		{CauseNodeDown, "", "Node is down"},
		{Cause(PauseBudget), StatusPaused, "Limit reached"},
		{Cause(PauseNoProgress), StatusPaused, "No progress"},
		{Cause(PauseBlocked), StatusPaused, "Blocked"},
		{Cause(PauseTestsChanged), StatusPaused, "Tests were changed"},
		{Cause(PauseEvaluatorFailure), StatusPaused, "No verdict"},
		{Cause(PauseProviderError), StatusPaused, "Provider error"},
		{Cause(PauseAborted), StatusPaused, "Stopped by operator"},
		{Cause(PauseCrashLoop), StatusPaused, "Crash loop"},
		{Cause(PauseDamaged), StatusPaused, "Damaged"},
		{Cause(PauseDiskFull), StatusPaused, "Disk full"},
		{Cause(StatusPaused), StatusPaused, "Paused"},
		{Cause(StatusFailed), StatusFailed, "Turn failed"},
		{Cause(WaitProvider), StatusWaiting, "Retrying the model"},
		{Cause(WaitWorkspace), StatusWaiting, "Waiting for its workspace"},
		{Cause(WaitPush), StatusWaiting, "Waiting to push"},
		{Cause(WaitSignal), StatusWaiting, "Waiting for a signal"},
		{Cause(WaitChildren), StatusWaiting, "Waiting for sub-goals"},
		{Cause(WaitJob), StatusWaiting, "Waiting for a job"},
		{Cause(WaitTime), StatusWaiting, "Sleeping"},
		{Cause(StatusWaiting), StatusWaiting, "Waiting"},
		{Cause(StatusRunning), StatusRunning, "Running"},
		{Cause(StatusQueued), StatusQueued, "Queued"},
		{CauseReady, StatusAchieved, "Ready to take"},
		{Cause(StatusAchieved), StatusAchieved, "Achieved"},
		{Cause(StatusIdle), StatusIdle, "Nothing to do"},
	}
}

// CauseOf gives a session's cause.
func CauseOf(s *Session) Cause {
	switch status := s.Status(); {
	case s.Stranded && status.NeedsNode():
		return CauseNodeDown
	case status == StatusPaused && s.Goal != nil && s.Goal.Paused:
		return Cause(s.Goal.PauseReason)
	case status == StatusPaused:
		return Cause(PauseDamaged)
	case status == StatusWaiting:
		return Cause(s.Waiting.For)
	case status == StatusAchieved && s.Parent == "" && s.hasResult(): // what a sub-goal made goes to its parent
		return CauseReady
	default:
		return Cause(status)
	}
}

// NeedsNode reports whether a session with this status is held up while its only node is down.
func (s Status) NeedsNode() bool { return s != StatusAchieved && s != StatusIdle }

func (s *Session) hasResult() bool {
	return s.Changes != nil && s.Changes.Files > 0 || s.Result != nil && (s.Result.Branch != "" || len(s.Result.JSON) > 0)
}
