package session

import (
	"cmp"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
)

// State is a session as of the event numbered Seq. Only Apply changes it. Every
// field has to be exported, since a snapshot is the state's JSON.
type State struct {
	ID         string                `json:"id"`
	Seq        uint64                `json:"seq"`
	CreatedAt  time.Time             `json:"created_at"`
	UpdatedAt  time.Time             `json:"updated_at"`
	Setup      events.SessionCreated `json:"setup"`
	ForkedFrom string                `json:"forked_from,omitzero"`
	// Checkpoint is the latest one of the workspace. A workdir's stay on its node.
	Checkpoint string       `json:"checkpoint,omitzero"`
	Workdir    WorkdirState `json:"workdir,omitzero"`
	// Changes are those that the files had at the checkpoint ComparedAt.
	Changes    *events.Changes `json:"changes,omitzero"`
	ComparedAt string          `json:"compared_at,omitzero"`
	// StoppedJobs are those that the end of the last work stopped.
	StoppedJobs []string `json:"stopped_jobs,omitempty"`
	// Report is what the model said at the end of the last turn, if that completed a plain prompt.
	Report string `json:"report,omitzero"`

	// Writer wrote the last event, and Released says that it let go with that event.
	Writer   events.NodeID `json:"writer,omitzero"`
	Released bool          `json:"released,omitzero"`
	Crashes  Crashes       `json:"crashes,omitzero"`
	// LastNode is the name of the node that made the worker's last call.
	LastNode string `json:"last_node,omitzero"`
	// Damage stands until the operator gives the session work again.
	Damage *events.SessionDamaged `json:"damage,omitzero"`
	// MovedFrom is the workdir that a fork has left, until the model has been told.
	MovedFrom string `json:"moved_from,omitzero"`

	// Submitted says that the session was made for its first goal.
	Submitted bool      `json:"submitted,omitzero"`
	Admission Admission `json:"admission,omitzero"`
	// Checkout and Pushed are where the files came from, and where they last went.
	Checkout events.Checkout       `json:"checkout,omitzero"`
	Pushed   *events.ChangesPushed `json:"pushed,omitzero"`
	// Briefing holds the results of the goals that the first one comes after.
	Briefing string `json:"briefing,omitzero"`

	Inbox    []Input                 `json:"inbox,omitempty"`
	Receipts []Receipt               `json:"receipts,omitempty"`
	Signals  []events.SignalReceived `json:"signals,omitempty"`

	History compaction.History `json:"history"`
	// Pins are the operator's messages during the goal or, without one, the turn.
	// They are restated after every compaction.
	Pins []compaction.Pin `json:"pins,omitempty"`
	// Summary waits for the event that splices it in.
	Summary *events.Message `json:"summary,omitzero"`
	// CompactRequest is an operator's request that has not been carried out yet.
	CompactRequest  *events.CompactionRequested `json:"compact_request,omitzero"`
	Compactions     int                         `json:"compactions,omitzero"`
	LastCompactedAt time.Time                   `json:"last_compacted_at,omitzero"`
	// Windows are what overflow errors taught, by model. LastWindow served the last reply.
	Windows    map[string]int `json:"windows,omitempty"`
	LastWindow int            `json:"last_window,omitzero"`

	Turn     *Turn           `json:"turn,omitzero"`
	LastTurn *events.TurnEnd `json:"last_turn,omitzero"`
	Stop     *Stop           `json:"stop,omitzero"`
	Retry    RetryState      `json:"retry,omitzero"`
	Cache    CacheState      `json:"cache,omitzero"`
	Flex     FlexState       `json:"flex,omitzero"`
	Goal     *goal.State     `json:"goal,omitzero"`
	Progress goal.Progress   `json:"progress,omitzero"`
	Tree     Tree            `json:"tree,omitzero"`

	// Usage and Steps count model calls of every purpose, those of sub-goals too.
	Usage events.SessionUsage `json:"usage"`
	Steps int                 `json:"steps,omitzero"`
	// OwnUsage is that of the calls which this session made itself.
	OwnUsage events.Usage `json:"own_usage,omitzero"`
}

// Input is a prompt that the model has not been given yet.
type Input struct {
	Seq uint64 `json:"seq"`
	events.InputQueued
}

// Turn is the open turn: from a user message to a reply that calls no tool.
type Turn struct {
	ForGoal bool `json:"for_goal,omitzero"`
	Steps   int  `json:"steps,omitzero"`
	// CutOffs counts the replies in a row that hit the output limit.
	CutOffs int `json:"cut_offs,omitzero"`
	// Progressed says that some call brought a new result.
	Progressed bool `json:"progressed,omitzero"`
	// Calls are those of the last reply that have no result yet, and Answered
	// the characters that the results so far have taken.
	Calls    []OpenCall `json:"calls,omitempty"`
	Answered int        `json:"answered,omitzero"`
	// Wait and Approval park the first call.
	Wait     *events.WaitStarted `json:"wait,omitzero"`
	Approval *events.Approval    `json:"approval,omitzero"`
	// Notes are what the model is to be told once all the calls have their results.
	Notes []string `json:"notes,omitempty"`
}

// OpenCall is a tool call without a result.
type OpenCall struct {
	events.ToolCall
	Approved bool `json:"approved,omitzero"`
	// SkipReason, if set, is the error result that the call gets instead of running.
	SkipReason string `json:"skip_reason,omitzero"`
	// Output is what the call said when it parked. Its result will begin with that.
	Output string `json:"output,omitzero"`
}

// Busy reports whether the operator is owed work.
func (s *State) Busy() bool {
	return s.Turn != nil || s.hasInput() || s.CompactRequest != nil || s.Goal.Active()
}

// hasInput reports whether a prompt waits that the model may be given.
func (s *State) hasInput() bool { return len(s.Inbox) > 0 && s.HeldBy() == "" }

// Unfinished reports whether the session will need a node again, unasked.
func (s *State) Unfinished() bool {
	return s.Busy() || s.Stop != nil || s.Workdir.Reverting || s.reportDue()
}

// Owner is the node that holds the session, if any does. A gentle pause leaves
// background jobs running, so the node keeps such a session until it releases it.
func (s *State) Owner() events.NodeID {
	if s.Released || !s.Unfinished() && !s.Goal.PausedGently() {
		return ""
	}
	return s.Writer
}

// forGoal reports whether what the session does now is the goal's work.
func (s *State) forGoal() bool { return s.Goal.Active() && (s.Turn == nil || s.Turn.ForGoal) }

// worker is the model that makes the next step.
func (s *State) worker() string { return cmp.Or(s.Retry.Worker, s.Setup.Model) }

func (s *State) prefix() compaction.Prefix {
	return compaction.Prefix{System: s.Setup.System, Tools: s.Setup.Tools}
}

func (s *State) hasOpenCall() bool { return s.Turn != nil && len(s.Turn.Calls) > 0 }
