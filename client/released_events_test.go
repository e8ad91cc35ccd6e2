package client_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
)

// This file does for package events what released_test.go does for the client. It
// covers each type that the client's API leads to, including every event's body.

var (
	_ = events.Approval{
		ID: a[string](), SessionID: a[string](), CallID: a[string](), Tool: a[string](), Arguments: a[jsontext.Value](),
		Rule: a[string](), RequestedAt: a[time.Time](), ExpiresAt: a[time.Time](),
	}
	_ = events.Body(&events.ApprovalDecided{ApprovalID: a[string](), Decision: a[events.Decision](), Note: a[string]()})
	_ = events.Body(&events.ApprovalRequested{Approval: a[events.Approval]()})
	_ = events.Child{SessionID: a[string](), Goal: a[events.Goal](), Lineage: a[events.Lineage]()}
	_ = events.Body(&events.ChildReported{
		Child: a[string](), Achieved: a[bool](), Report: a[string](), Steps: a[int](), Descendants: a[int](),
		Usage: a[events.Usage](),
	})
	_ = events.Body(&events.ChildrenAborted{})
	_ = events.Body(&events.ChildrenPlanned{CallID: a[string](), Children: a[[]events.Child]()})
	_ = events.Compaction{
		TurnsFolded: a[int](), FirstID: a[string](), LastID: a[string](), Summary: a[*events.Message](),
		SkipReason: a[string](),
	}
	_ = events.Body(&events.CompactionFailed{Error: a[string](), Tokens: a[int](), Calls: a[int](), Usage: a[events.Usage]()})
	_ = events.Body(&events.CompactionRequested{KeepTurns: a[int](), Model: a[string]()})
	_ = events.Context{Tokens: a[int](), Window: a[int]()}
	_ = events.Body(&events.ContextOverflowed{
		Model: a[string](), Error: a[string](), Window: a[int](), Tokens: a[int](), MaxBytes: a[int](),
		Usage: a[events.Usage](),
	})
	_ = events.Delta{SessionID: a[string](), Attempt: a[string](), Text: a[string](), Reasoning: a[string](), Withdrawn: a[bool]()}
	_ = events.Event{
		SessionID: a[string](), Seq: a[uint64](), Time: a[time.Time](), Node: a[events.NodeID](),
		Key: a[string](), Body: a[events.Body](),
	}
	_ = events.Goal{Condition: a[string](), Check: a[string](), Evaluator: a[string](), Limits: a[events.Limits]()}
	_ = events.Body(&events.GoalAchieved{Reason: a[string](), Checked: a[bool](), Spent: a[events.Spent]()})
	_ = events.Body(&events.GoalChecked{Revision: a[uint64](), Passed: a[bool](), Output: a[string](), Checkpoint: a[string]()})
	_ = events.Body(&events.GoalCleared{})
	_ = events.Body(&events.GoalEval{
		Revision: a[uint64](), Verdict: a[events.Verdict](), Reason: a[string](), Model: a[string](),
		Usage: a[events.Usage](),
	})
	_ = events.Body(&events.GoalEvalFailed{Revision: a[uint64](), Error: a[string](), Usage: a[events.Usage]()})
	_ = events.Body(&events.GoalPaused{Reason: a[events.PauseReason](), Detail: a[string]()})
	_ = events.Body(&events.GoalResumed{Limits: a[events.Limits]()})
	_ = events.Body(&events.GoalSet{Goal: a[events.Goal]()})
	_ = events.Body(&events.GoalStalled{Stall: a[events.Stall]()})
	_ = events.GoalStatus{
		Goal: a[events.Goal](), Spent: a[events.Spent](), Active: a[bool](), Achieved: a[bool](),
		Checked: a[bool](), LastReason: a[string](), Waiting: a[bool](), Paused: a[bool](), PauseReason: a[events.PauseReason](),
		PauseDetail: a[string](),
	}
	_ = events.Body(&events.GoalUpdated{Goal: a[events.Goal]()})
	_ = events.Body(&events.HistoryCompacted{
		FirstID: a[string](), LastID: a[string](), TurnsFolded: a[int](), SummaryID: a[string](),
		Summary: a[events.Text](), Mechanical: a[bool](), TokensBefore: a[int](), TokensAfter: a[int](),
		Window: a[int](), Calls: a[int](), Usage: a[events.Usage](),
	})
	_ = events.Body(&events.InputQueued{Parts: a[[]events.Part](), Delivery: a[events.Delivery](), Model: a[string]()})
	_ = events.Limits{MaxTurns: a[int](), MaxSteps: a[int](), MaxTokens: a[int](), MaxCostUSD: a[float64](), Deadline: a[time.Time]()}
	_ = events.Lineage{Parent: a[string](), Depth: a[int](), Allowance: a[int]()}
	_ = events.Message{
		ID: a[string](), Role: a[events.Role](), Parts: a[[]events.Part](), Model: a[string](),
		CreatedAt: a[time.Time](), Summary: a[bool](), Origin: a[events.Origin](), Stop: a[events.Stop](),
	}
	_ = events.Body(&events.MessageAdded{
		Message: a[events.Message](), Usage: a[events.Usage](), Context: a[events.Context](),
		Input: a[uint64](), Signal: a[string](), Checkpoint: a[string](),
	})
	_ = events.Body(&events.ParentNotified{})
	_ = events.Part{
		Type: a[events.PartType](), Text: a[events.Text](), MediaType: a[string](), Data: a[string](),
		CallID: a[string](), Name: a[string](), Arguments: a[jsontext.Value](), Content: a[events.Text](),
		IsError: a[bool](), Handle: a[string](), ProviderData: a[jsontext.Value](),
	}
	_ = events.Place{Workdir: a[string](), Repo: a[string](), Pin: a[string](), Base: a[string]()}
	_ = events.Body(&events.ReasoningDropped{Error: a[string]()})
	_ = events.Session{
		ID: a[string](), CreatedAt: a[time.Time](), UpdatedAt: a[time.Time](), Model: a[string](),
		State: a[events.State](), Node: a[string](), Workdir: a[string](), Repo: a[string](),
		Pin: a[string](), Stranded: a[bool](), Labels: a[map[string]string](), Parent: a[string](),
		ForkedFrom: a[string](), Messages: a[int](), Seq: a[uint64](), Queued: a[int](), Usage: a[events.SessionUsage](),
		Context: a[events.Context](), CompactionCount: a[int](), LastCompactedAt: a[time.Time](),
		LastTurn: a[*events.TurnEnd](), Goal: a[*events.GoalStatus](), Waiting: a[*events.Waiting](),
		Approval: a[*events.Approval](),
	}
	_ = events.Body(&events.SessionClaimed{})
	_ = events.Body(&events.SessionCreated{
		Format: a[int](), Model: a[string](), Place: a[events.Place](), Labels: a[map[string]string](),
		System: a[events.Text](), Tools: a[[]events.ToolSpec](), Effort: a[string](), Project: a[events.Settings](),
		Lineage: a[events.Lineage](),
	})
	_ = events.Body(&events.SessionForked{From: a[string](), Model: a[string](), Place: a[events.Place]()})
	_ = events.Body(&events.SessionRecovered{})
	_ = events.Body(&events.SessionReleased{})
	_ = events.SessionUsage{Usage: a[events.Usage](), LastInput: a[int]()}
	_ = events.Settings{
		Model: a[string](), GoalEvaluatorModel: a[string](), FallbackModels: a[[]string](), ContextWindowTokens: a[int](),
		CompactionModel: a[string](), CompactionThreshold: a[float64](), CompactionReserve: a[int](),
		CompactionKeepRecent: a[int](), CompactionKeepTurns: a[int](), CompactionInstructions: a[string](),
	}
	_ = events.Body(&events.SignalReceived{Name: a[string](), Text: a[string]()})
	_ = events.Spent{Turns: a[int](), Steps: a[int](), Tokens: a[int](), CostUSD: a[float64]()}
	_ = events.Stall{
		Purpose: a[events.Purpose](), Error: a[string](), Attempt: a[int](), RetryAt: a[time.Time](),
		NextModel: a[string](), Slow: a[bool](), Empty: a[bool](), Usage: a[events.Usage](),
	}
	_ = events.Body(&events.StopRequested{Gentle: a[bool]()})
	_ = events.Text{}
	_ = events.ToolCall{ID: a[string](), Name: a[string](), Arguments: a[jsontext.Value]()}
	_ = events.ToolSpec{Name: a[string](), Description: a[events.Text](), Schema: a[jsontext.Value](), ReadOnly: a[bool]()}
	_ = events.Body(&events.TurnEnd{Outcome: a[events.Outcome](), Error: a[string](), Halt: a[events.PauseReason]()})
	_ = events.Body(&events.TurnStalled{Stall: a[events.Stall]()})
	_ = events.Body(&events.Unknown{Name: a[events.Type]()})
	_ = events.Usage{
		Input: a[int](), Output: a[int](), CacheRead: a[int](), CacheWrite: a[int](), CostUSD: a[float64](),
		Estimated: a[bool](),
	}
	_ = events.Body(&events.UsageAdded{Purpose: a[events.Purpose](), Calls: a[int](), Usage: a[events.Usage]()})
	_ = events.Body(&events.WaitStarted{CallID: a[string](), Until: a[time.Time](), Signal: a[string](), Job: a[string](), Children: a[bool]()})
	_ = events.Waiting{For: a[events.WaitReason](), Detail: a[string](), Until: a[time.Time]()}
)

var (
	_ = is[func(events.Event, *bytes.Buffer) error](events.Event.Encode)
	_ = is[func(events.Event) ([]byte, error)](events.Event.MarshalJSON)
	_ = is[func(*events.Event, []byte) error]((*events.Event).UnmarshalJSON)
	_ = is[func(string) string](events.SessionIDFor)
	_ = is[func(string) bool](events.ValidSessionID)
	_ = is[func(events.NodeID) string](events.NodeID.Name)
	_ = is[func(string) events.Part](events.TextPart)
	_ = is[func(string) events.Message](events.UserMessage)
	_ = is[func(events.Message) string](events.Message.Text)
	_ = is[func([]events.Part) string](events.TextOf)
	_ = is[func(events.Message, events.PartType) bool](events.Message.Has)
	_ = is[func() []events.Status](events.Statuses)
	_ = is[func(events.Session) events.Status](events.Session.Status)
	_ = is[func(events.Settings, events.Settings) events.Settings](events.Settings.Over)
	_ = is[func(string) events.Text](events.NewText)
	_ = is[func(events.Text) string](events.Text.String)
	_ = is[func(events.Text) string](events.Text.JSON)
	_ = is[func(events.Text) int](events.Text.Len)
	_ = is[func(events.Text) bool](events.Text.IsZero)
	_ = is[func(events.Text, events.Text) bool](events.Text.Equal)
	_ = is[func(events.Text) ([]byte, error)](events.Text.MarshalJSON)
	_ = is[func(events.Text, *jsontext.Encoder) error](events.Text.MarshalJSONTo)
	_ = is[func(*events.Text, []byte) error]((*events.Text).UnmarshalJSON)
	_ = is[func(events.Part) events.ToolCall](events.Part.Call)
	_ = is[func() []events.Type](events.Types)
	_ = is[func(events.Type) events.Body](events.NewBody)
	_ = is[func(events.Usage) int](events.Usage.Prompt)
	_ = is[func(events.Usage) bool](events.Usage.Measured)
	_ = is[func(events.Usage) int](events.Usage.Total)
	_ = is[func(events.Usage, events.Usage) events.Usage](events.Usage.Add)
)

func TestTheReleasedConstantsOfEventsKeepTheirValues(t *testing.T) {
	keep(t, map[string]string{"none": events.NoEvaluator})
	keep(t, map[string]events.Verdict{"met": events.VerdictMet, "not_met": events.VerdictNotMet, "blocked": events.VerdictBlocked})
	keep(t, map[string]events.PauseReason{
		"budget": events.PauseBudget, "no_progress": events.PauseNoProgress, "blocked": events.PauseBlocked,
		"evaluator_failure": events.PauseEvaluatorFailure, "provider_error": events.PauseProviderError,
		"aborted": events.PauseAborted, "crash_loop": events.PauseCrashLoop,
	})
	keep(t, map[string]events.Role{"user": events.RoleUser, "assistant": events.RoleAssistant, "tool": events.RoleTool})
	keep(t, map[string]events.Origin{"operator": events.OriginOperator, "goal": events.OriginGoal, "runtime": events.OriginRuntime})
	keep(t, map[string]events.Stop{"done": events.StopDone, "cut_off": events.StopCutOff, "refused": events.StopRefused})
	keep(t, map[string]events.PartType{
		"text": events.PartText, "blob": events.PartBlob, "reasoning": events.PartReasoning,
		"tool_call": events.PartToolCall, "tool_result": events.PartToolResult,
	})
	keep(t, map[string]events.State{"idle": events.StateIdle, "busy": events.StateBusy, "goal-running": events.StateGoalRunning})
	keep(t, map[string]events.WaitReason{
		"provider": events.WaitProvider, "approval": events.WaitApproval, "children": events.WaitChildren,
		"job": events.WaitJob, "signal": events.WaitSignal, "time": events.WaitTime,
	})
	keep(t, map[string]events.Status{
		"approval": events.StatusApproval, "paused": events.StatusPaused, "failed": events.StatusFailed,
		"waiting": events.StatusWaiting, "running": events.StatusRunning, "achieved": events.StatusAchieved,
		"idle": events.StatusIdle,
	})
	keep(t, map[string]events.Delivery{"steer": events.DeliverSteer, "next_turn": events.DeliverNextTurn})
	keep(t, map[string]events.Outcome{"completed": events.OutcomeCompleted, "aborted": events.OutcomeAborted, "error": events.OutcomeError})
	keep(t, map[string]events.Type{
		"session.created": events.TypeSessionCreated, "session.recovered": events.TypeSessionRecovered,
		"session.released": events.TypeSessionReleased, "session.claimed": events.TypeSessionClaimed,
		"session.forked": events.TypeSessionForked, "stop.requested": events.TypeStopRequested,
		"input.queued": events.TypeInputQueued, "message": events.TypeMessage, "turn.stalled": events.TypeTurnStalled,
		"turn.end": events.TypeTurnEnd, "usage.added": events.TypeUsageAdded, "compaction.requested": events.TypeCompactionRequested,
		"compaction.failed": events.TypeCompactionFailed, "history.compacted": events.TypeHistoryCompacted,
		"context.overflowed": events.TypeContextOverflowed, "reasoning.dropped": events.TypeReasoningDropped,
		"goal.set": events.TypeGoalSet, "goal.updated": events.TypeGoalUpdated, "goal.checked": events.TypeGoalChecked,
		"goal.eval": events.TypeGoalEval, "goal.eval_failed": events.TypeGoalEvalFailed,
		"goal.stalled": events.TypeGoalStalled, "goal.paused": events.TypeGoalPaused,
		"goal.resumed": events.TypeGoalResumed, "goal.achieved": events.TypeGoalAchieved,
		"goal.cleared": events.TypeGoalCleared, "wait.started": events.TypeWaitStarted,
		"signal.received": events.TypeSignalReceived, "approval.requested": events.TypeApprovalRequested,
		"approval.decided": events.TypeApprovalDecided, "children.planned": events.TypeChildrenPlanned,
		"children.aborted": events.TypeChildrenAborted, "child.reported": events.TypeChildReported,
		"parent.notified": events.TypeParentNotified,
	})
	keep(t, map[string]events.Purpose{"work": events.PurposeWork, "summary": events.PurposeSummary, "evaluation": events.PurposeEvaluation})
	keep(t, map[string]events.Decision{"approved": events.DecisionApproved, "denied": events.DecisionDenied, "expired": events.DecisionExpired})
}

// A program may compare these with ==, or use them as keys.
var (
	_ map[events.Goal]bool
	_ map[events.GoalAchieved]bool
	_ map[events.GoalChecked]bool
	_ map[events.GoalStatus]bool
)
