package events

import (
	"maps"
	"reflect"
	"slices"
)

// Every type of event.
const (
	TypeSessionCreated      Type = "session.created"
	TypeSessionRecovered    Type = "session.recovered"
	TypeSessionReleased     Type = "session.released"
	TypeSessionClaimed      Type = "session.claimed"
	TypeSessionForked       Type = "session.forked"
	TypeStopRequested       Type = "stop.requested"
	TypeInputQueued         Type = "input.queued"
	TypeMessage             Type = "message"
	TypeTurnStalled         Type = "turn.stalled"
	TypeTurnEnd             Type = "turn.end"
	TypeUsageAdded          Type = "usage.added"
	TypeCompactionRequested Type = "compaction.requested"
	TypeCompactionFailed    Type = "compaction.failed"
	TypeHistoryCompacted    Type = "history.compacted"
	TypeContextOverflowed   Type = "context.overflowed"
	TypeReasoningDropped    Type = "reasoning.dropped"
	TypeGoalSet             Type = "goal.set"
	TypeGoalUpdated         Type = "goal.updated"
	TypeGoalChecked         Type = "goal.checked"
	TypeGoalEval            Type = "goal.eval"
	TypeGoalEvalFailed      Type = "goal.eval_failed"
	TypeGoalStalled         Type = "goal.stalled"
	TypeGoalPaused          Type = "goal.paused"
	TypeGoalResumed         Type = "goal.resumed"
	TypeGoalAchieved        Type = "goal.achieved"
	TypeGoalCleared         Type = "goal.cleared"
	TypeWaitStarted         Type = "wait.started"
	TypeSignalReceived      Type = "signal.received"
	TypeApprovalRequested   Type = "approval.requested"
	TypeApprovalDecided     Type = "approval.decided"
	TypeChildrenPlanned     Type = "children.planned"
	TypeChildrenAborted     Type = "children.aborted"
	TypeChildReported       Type = "child.reported"
	TypeParentNotified      Type = "parent.notified"
)

func (*SessionCreated) Type() Type      { return TypeSessionCreated }
func (*SessionRecovered) Type() Type    { return TypeSessionRecovered }
func (*SessionReleased) Type() Type     { return TypeSessionReleased }
func (*SessionClaimed) Type() Type      { return TypeSessionClaimed }
func (*SessionForked) Type() Type       { return TypeSessionForked }
func (*StopRequested) Type() Type       { return TypeStopRequested }
func (*InputQueued) Type() Type         { return TypeInputQueued }
func (*MessageAdded) Type() Type        { return TypeMessage }
func (*TurnStalled) Type() Type         { return TypeTurnStalled }
func (*TurnEnd) Type() Type             { return TypeTurnEnd }
func (*UsageAdded) Type() Type          { return TypeUsageAdded }
func (*CompactionRequested) Type() Type { return TypeCompactionRequested }
func (*CompactionFailed) Type() Type    { return TypeCompactionFailed }
func (*HistoryCompacted) Type() Type    { return TypeHistoryCompacted }
func (*ContextOverflowed) Type() Type   { return TypeContextOverflowed }
func (*ReasoningDropped) Type() Type    { return TypeReasoningDropped }
func (*GoalSet) Type() Type             { return TypeGoalSet }
func (*GoalUpdated) Type() Type         { return TypeGoalUpdated }
func (*GoalChecked) Type() Type         { return TypeGoalChecked }
func (*GoalEval) Type() Type            { return TypeGoalEval }
func (*GoalEvalFailed) Type() Type      { return TypeGoalEvalFailed }
func (*GoalStalled) Type() Type         { return TypeGoalStalled }
func (*GoalPaused) Type() Type          { return TypeGoalPaused }
func (*GoalResumed) Type() Type         { return TypeGoalResumed }
func (*GoalAchieved) Type() Type        { return TypeGoalAchieved }
func (*GoalCleared) Type() Type         { return TypeGoalCleared }
func (*WaitStarted) Type() Type         { return TypeWaitStarted }
func (*SignalReceived) Type() Type      { return TypeSignalReceived }
func (*ApprovalRequested) Type() Type   { return TypeApprovalRequested }
func (*ApprovalDecided) Type() Type     { return TypeApprovalDecided }
func (*ChildrenPlanned) Type() Type     { return TypeChildrenPlanned }
func (*ChildrenAborted) Type() Type     { return TypeChildrenAborted }
func (*ChildReported) Type() Type       { return TypeChildReported }
func (*ParentNotified) Type() Type      { return TypeParentNotified }

var bodyTypes = byType(
	&SessionCreated{}, &SessionRecovered{}, &SessionReleased{}, &SessionClaimed{}, &SessionForked{},
	&StopRequested{}, &InputQueued{}, &MessageAdded{}, &TurnStalled{}, &TurnEnd{}, &UsageAdded{},
	&CompactionRequested{}, &CompactionFailed{}, &HistoryCompacted{}, &ContextOverflowed{}, &ReasoningDropped{},
	&GoalSet{}, &GoalUpdated{}, &GoalChecked{}, &GoalEval{}, &GoalEvalFailed{}, &GoalStalled{},
	&GoalPaused{}, &GoalResumed{}, &GoalAchieved{}, &GoalCleared{},
	&WaitStarted{}, &SignalReceived{}, &ApprovalRequested{}, &ApprovalDecided{},
	&ChildrenPlanned{}, &ChildrenAborted{}, &ChildReported{}, &ParentNotified{},
)

func byType(bodies ...Body) map[Type]reflect.Type {
	types := make(map[Type]reflect.Type, len(bodies))
	for _, body := range bodies {
		types[body.Type()] = reflect.TypeOf(body).Elem()
	}
	return types
}

// Types lists every type of event, sorted.
func Types() []Type { return slices.Sorted(maps.Keys(bodyTypes)) }

// NewBody returns an empty body of the given type.
func NewBody(t Type) Body {
	if known, ok := bodyTypes[t]; ok {
		return reflect.New(known).Interface().(Body)
	}
	return &Unknown{Name: t}
}
