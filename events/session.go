package events

import "time"

// State says what a session is doing.
type State string

// The states.
const (
	StateIdle        State = "idle"
	StateBusy        State = "busy"
	StateGoalRunning State = "goal-running"
)

// Activity is what a running session does beside the agent's own work.
type Activity string

// The activities.
const (
	// ActivityPausing means that the goal pauses once the running tool has finished.
	ActivityPausing  Activity = "pausing"
	ActivityChecking Activity = "checking"
	ActivityJudging  Activity = "judging"
)

// Session is a session as of the event numbered Seq.
type Session struct {
	// ID starts with "ses_".
	ID string `json:"id"`
	// CreatedAt is when it was made or forked.
	CreatedAt time.Time `json:"created_at"`
	// UpdatedAt is the time of its latest event.
	UpdatedAt time.Time `json:"updated_at"`
	// Model does the work, and is named as "provider/model".
	Model string `json:"model"`
	State State  `json:"state"`
	// Class is what Status returns, for programs that read the JSON.
	Class Status `json:"status"`
	// Cause says why it has that status. Only the reply to a request has it.
	Cause Cause `json:"cause,omitzero"`
	// Activity says what a running session is doing, if that is not the agent's own work.
	Activity Activity `json:"activity,omitzero"`
	// Node is the name of the owner. A session at rest has none.
	Node string `json:"node"`
	// Workdir is the folder on the node that it works in. Empty means a managed workspace.
	Workdir string `json:"workdir"`
	// Repo is what its workspace was cloned from.
	Repo string `json:"repo,omitzero"`
	// Pin is the only node that can run the session, and Stranded says that it is down.
	Pin      string `json:"pin,omitzero"`
	Stranded bool   `json:"stranded,omitzero"`
	// Labels are the submitter's own names and values.
	Labels map[string]string `json:"labels,omitempty"`
	// Parent is the session that delegated this sub-goal.
	Parent string `json:"parent,omitzero"`
	// ForkedFrom is the session of which it is a fork.
	ForkedFrom string `json:"forked_from,omitzero"`
	Payer
	// GoalID, Priority and After are those of its submission. After holds session IDs.
	GoalID   string   `json:"goal_id,omitzero"`
	Priority int      `json:"priority,omitzero"`
	After    []string `json:"after,omitempty"`
	// Ref is the branch, tag or commit of Repo that was asked for.
	Ref string `json:"ref,omitzero"`
	// Push is the branch that gets the changes when a goal is achieved.
	Push string `json:"push,omitzero"`
	// OwnUsage is that of the model calls which this session made itself. Unlike Usage, it leaves out
	// its sub-goals and what a fork inherits, so it can be added up over any sessions.
	OwnUsage Usage `json:"own_usage"`
	// Held names the spent cap that keeps its queued prompts from the model, if one does.
	Held string `json:"held,omitzero"`
	// Messages counts the history that the model sees, and Queued the prompts not yet in it.
	Messages int          `json:"messages"`
	Seq      uint64       `json:"seq"`
	Queued   int          `json:"queued"`
	Usage    SessionUsage `json:"usage"`
	Context  Context      `json:"context"`
	// CompactionCount is how often its history has been folded.
	CompactionCount int `json:"compaction_count"`
	// LastCompactedAt is when its history was last folded.
	LastCompactedAt time.Time   `json:"last_compacted_at,omitzero"`
	LastTurn        *TurnEnd    `json:"last_turn,omitzero"`
	Goal            *GoalStatus `json:"goal,omitzero"`
	Waiting         *Waiting    `json:"waiting,omitzero"`
	Approval        *Approval   `json:"approval,omitzero"`
	// Changes are those since the baseline, as of the end of the last turn. An abort can leave them unknown.
	Changes *Changes `json:"changes,omitzero"`
	// Result is there once the goal is achieved or, without a goal, a turn is completed.
	Result *Result `json:"result,omitzero"`
	// StoppedJobs has the commands of the background jobs that the end of the last work stopped.
	StoppedJobs []string `json:"stopped_jobs,omitempty"`
	// Damage says what the store has lost of the session. It stays until the session is given work again.
	Damage string `json:"damage,omitzero"`
}

// SessionUsage is everything that a session has spent, on every purpose.
type SessionUsage struct {
	Usage
	// LastInput is the size of the worker's last request, cached tokens included.
	LastInput int `json:"last_input_tokens"`
}

// GoalStatus is a goal and where it stands. Its files and hidden files have only their paths.
type GoalStatus struct {
	Goal
	Spent
	// Active is true while the goal is neither paused nor achieved.
	Active bool `json:"active"`
	// Achieved says that the goal has been reached.
	Achieved bool `json:"achieved"`
	// Checked says that an achieved goal passed a check which the agent had not weakened,
	// and that no file has changed since.
	Checked bool `json:"checked,omitzero"`
	// Evidence says in words on what grounds the goal was achieved.
	Evidence string `json:"evidence,omitzero"`
	// FailedBefore says whether the check failed before the work. It is nil if that is not known.
	FailedBefore *bool `json:"failed_before,omitzero"`
	// TestsChanged lists the changed check files, if the check passes only with those changes.
	TestsChanged *[]string `json:"tests_changed,omitempty"`
	// CheckFails says that the check failed when it last ran.
	CheckFails bool `json:"check_fails,omitzero"`
	// LastReason gives the grounds for the latest verdict.
	LastReason string `json:"last_reason"`
	// Waiting says that the goal is active, but spends nothing for now.
	Waiting bool `json:"waiting"`
	// Paused says that the goal has stopped until it is resumed.
	Paused      bool        `json:"paused"`
	PauseReason PauseReason `json:"pause_reason,omitzero"`
	// PauseDetail gives the cause of the pause in words.
	PauseDetail string `json:"pause_detail,omitzero"`
}

// WaitReason says what a waiting session waits for.
type WaitReason string

// The things that a session waits for.
const (
	WaitProvider WaitReason = "provider"
	WaitApproval WaitReason = "approval"
	WaitChildren WaitReason = "children"
	WaitJob      WaitReason = "job"
	WaitSignal   WaitReason = "signal"
	WaitTime     WaitReason = "time"
	// WaitWorkspace is for another try at making the workspace.
	WaitWorkspace WaitReason = "workspace"
	// WaitPush is for another try at pushing the changes.
	WaitPush WaitReason = "push"
)

// The things that a queued session waits for.
const (
	WaitRoom    WaitReason = "room"
	WaitBatch   WaitReason = "batch"
	WaitBudget  WaitReason = "budget"
	WaitWorkdir WaitReason = "workdir"
	WaitGoal    WaitReason = "goal"
)

func (r WaitReason) queued() bool {
	return r == WaitRoom || r == WaitBatch || r == WaitBudget || r == WaitWorkdir || r == WaitGoal
}

// Waiting describes a session that has work but spends nothing.
type Waiting struct {
	For WaitReason `json:"for"`
	// Detail is an error, the name of the tool, job or signal, or what keeps a session queued.
	Detail string `json:"detail,omitzero"`
	// Until is when the wait ends at the latest, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// Status puts a session in one class, for lists and filters.
type Status string

// The statuses, from the most urgent.
const (
	StatusApproval Status = "approval"
	StatusPaused   Status = "paused"
	StatusFailed   Status = "failed"
	StatusWaiting  Status = "waiting"
	StatusRunning  Status = "running"
	StatusQueued   Status = "queued"
	StatusAchieved Status = "achieved"
	StatusIdle     Status = "idle"
)

// Statuses lists every Status, from the most urgent.
func Statuses() []Status {
	return []Status{StatusApproval, StatusPaused, StatusFailed, StatusWaiting, StatusRunning, StatusQueued, StatusAchieved, StatusIdle}
}

// Unfinished reports whether a session with this status has work to do.
func (s Status) Unfinished() bool {
	return s == StatusApproval || s == StatusWaiting || s == StatusRunning || s == StatusQueued
}

// Status classifies the session.
func (s Session) Status() Status {
	switch {
	case s.Approval != nil:
		return StatusApproval
	case s.Waiting != nil && s.Waiting.For.queued():
		return StatusQueued
	case s.Waiting != nil:
		return StatusWaiting
	case s.State != StateIdle:
		return StatusRunning
	case s.Goal != nil && s.Goal.Paused:
		return StatusPaused
	case s.Goal != nil && s.Goal.Achieved:
		return StatusAchieved
	case s.Damage != "":
		return StatusPaused
	case s.LastTurn != nil && s.LastTurn.Outcome == OutcomeError:
		return StatusFailed
	}
	return StatusIdle
}

// Compaction is what came of a request to compact. With nothing to fold, it holds only SkipReason.
type Compaction struct {
	// TurnsFolded counts the turns that were replaced.
	TurnsFolded int `json:"turns_folded"`
	// FirstID is the first message that was replaced.
	FirstID string `json:"first_id,omitzero"`
	// LastID is the last message that was replaced.
	LastID     string   `json:"last_id,omitzero"`
	Summary    *Message `json:"summary,omitzero"`
	SkipReason string   `json:"skip_reason,omitzero"`
}
