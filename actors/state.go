package actors

import (
	"cmp"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
)

// State is a session as of the event numbered Seq. Only Apply changes it, and
// its JSON is the snapshot format.
type State struct {
	ID         string                `json:"id"`
	Seq        uint64                `json:"seq"`
	CreatedAt  time.Time             `json:"created_at"`
	UpdatedAt  time.Time             `json:"updated_at"`
	Setup      events.SessionCreated `json:"setup"`
	ForkedFrom string                `json:"forked_from,omitzero"`
	// Checkpoint is the latest one of a managed workspace.
	Checkpoint string `json:"checkpoint,omitzero"`

	// Writer wrote the last event, and Released says that it let go with that event.
	Writer   events.NodeID `json:"writer,omitzero"`
	Released bool          `json:"released,omitzero"`
	// Recoveries counts the unclean stops since the last progress.
	Recoveries int `json:"recoveries,omitzero"`

	Inbox    []Input                 `json:"inbox,omitempty"`
	Receipts []Receipt               `json:"receipts,omitempty"`
	Signals  []events.SignalReceived `json:"signals,omitempty"`

	History compaction.History `json:"history"`
	// Pins are the operator's messages during the goal or, without one, the turn.
	Pins []compaction.Pin `json:"pins,omitempty"`
	// Summary waits for the event that splices it in.
	Summary         *events.Message             `json:"summary,omitzero"`
	CompactRequest  *events.CompactionRequested `json:"compact_request,omitzero"`
	Compactions     int                         `json:"compactions,omitzero"`
	LastCompactedAt time.Time                   `json:"last_compacted_at,omitzero"`
	// Windows are what overflow errors taught, by model. LastWindow served the last reply.
	Windows    map[string]int `json:"windows,omitempty"`
	LastWindow int            `json:"last_window,omitzero"`

	Turn     *Turn           `json:"turn,omitzero"`
	LastTurn *events.TurnEnd `json:"last_turn,omitzero"`
	Stop     *Stop           `json:"stop,omitzero"`
	Weather  Weather         `json:"weather,omitzero"`
	Goal     *goal.State     `json:"goal,omitzero"`
	Progress goal.Progress   `json:"progress,omitzero"`
	Tree     Tree            `json:"tree,omitzero"`

	// Usage and Steps count model calls of every purpose, those of sub-goals too.
	Usage events.SessionUsage `json:"usage"`
	Steps int                 `json:"steps,omitzero"`
}

// Input is a prompt that the model has not been given yet.
type Input struct {
	Seq uint64 `json:"seq"`
	events.InputQueued
}

// Receipt remembers which event an idempotency key caused.
type Receipt struct {
	Key string `json:"key"`
	Seq uint64 `json:"seq"`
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
}

// OpenCall is a tool call without a result.
type OpenCall struct {
	events.ToolCall
	Approved bool `json:"approved,omitzero"`
	// Barred, if set, is the error result that the call gets instead of running.
	Barred string `json:"barred,omitzero"`
}

// Stop is a request to end the turn that is yet to be carried out.
type Stop struct {
	// Gentle lets a running tool finish, and Pause pauses the goal afterwards.
	Gentle bool `json:"gentle,omitzero"`
	Pause  bool `json:"pause,omitzero"`
}

// Weather is how the providers have behaved since the last good reply.
type Weather struct {
	Stall *events.Stall `json:"stall,omitzero"`
	// Slows, Empties and Overflows count those kinds of failure.
	Slows     int `json:"slows,omitzero"`
	Empties   int `json:"empties,omitzero"`
	Overflows int `json:"overflows,omitzero"`
	// Worker and Evaluator are fallback models, which serve until the next turn.
	Worker    string `json:"worker,omitzero"`
	Evaluator string `json:"evaluator,omitzero"`
}

// Tree is a session's dealings with its parent and children.
type Tree struct {
	// Children are those whose reports are still to come or to be read.
	Children []Child `json:"children,omitempty"`
	// Granted is how much of the allowance of descendants is used or lent.
	Granted int `json:"granted,omitzero"`
	// ReportDue says that the parent has yet to learn how the goal ended. It is told once.
	ReportDue bool `json:"report_due,omitzero"`
	Reported  bool `json:"reported,omitzero"`
}

// Child is a sub-goal.
type Child struct {
	events.Child
	// CallID is the call that waits for it, and empty once that call was aborted.
	CallID string                `json:"call_id,omitzero"`
	Report *events.ChildReported `json:"report,omitzero"`
}

// busy reports whether the operator is owed work.
func (s *State) busy() bool {
	return s.Turn != nil || len(s.Inbox) > 0 || s.CompactRequest != nil || s.Goal.Active()
}

// unfinished reports whether the session will need a node again, unasked.
func (s *State) unfinished() bool { return s.busy() || s.Tree.ReportDue }

// owner is the node that holds the session, if any does.
func (s *State) owner() events.NodeID {
	if !s.unfinished() || s.Released {
		return ""
	}
	return s.Writer
}

// halting reports whether the session is on its way to rest, by a stop or a pause that is already decided.
func (s *State) halting() bool { return s.Stop != nil || s.Goal.Active() && s.Goal.Halt != nil }

// forGoal reports whether what the session does now is the goal's work.
func (s *State) forGoal() bool { return s.Goal.Active() && (s.Turn == nil || s.Turn.ForGoal) }

// worker is the model that makes the next step.
func (s *State) worker() string { return cmp.Or(s.Weather.Worker, s.Setup.Model) }

func (s *State) prefix() compaction.Prefix {
	return compaction.Prefix{System: s.Setup.System, Tools: s.Setup.Tools}
}

// readOnly reports whether a tool has no side effects.
func (s *State) readOnly(tool string) bool {
	for _, spec := range s.Setup.Tools {
		if spec.Name == tool {
			return spec.ReadOnly
		}
	}
	return false
}

// underWay reports whether the first open call may have begun a side effect.
// Calls run in order, so no other can have.
func (s *State) underWay() bool {
	if s.Turn == nil || len(s.Turn.Calls) == 0 || s.Turn.Approval != nil {
		return false
	}
	first := s.Turn.Calls[0]
	return first.Barred == "" && !s.readOnly(first.Name) && !parks(first.Name)
}
