package session

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/tool"
)

// The results of calls that were not run, or not to their end.
const (
	outcomeUnknown = "The node stopped while this call may have been running, so its outcome is unknown. Look at what it did before you repeat it."
	interrupted    = "The operator stopped this call. It may have run in part."
	notStarted     = "This call was not started."
	cutOffCall     = "This call was not run: the reply was cut off, or its arguments were not a JSON object. Send it again, in smaller pieces if it was long."
	pausedChildren = "The operator paused the goal, and these sub-goals with it. They go on when it is resumed, and you will be given their reports then. Do not start them again."
)

// The tools that every session has of its own. They have no side effects and need no workspace.
const (
	RecallTool   = "recall"
	WaitTool     = "wait"
	DelegateTool = "delegate"
)

func ownTool(name string) bool { return name == RecallTool || name == WaitTool || name == DelegateTool }

// readOnly reports whether a tool has no side effects.
func (s *State) readOnly(name string) bool {
	return ownTool(name) || slices.ContainsFunc(s.Setup.Tools, func(spec events.ToolSpec) bool { return spec.Name == name && spec.ReadOnly })
}

// sideEffectMayRun reports whether the first open call may have begun a side effect
// that has not been recorded. Calls with side effects run in order, so no other can have.
func (s *State) sideEffectMayRun() bool {
	if !s.hasOpenCall() || s.Admission.Queued || s.Turn.Approval != nil || s.parked() {
		return false
	}
	first := s.Turn.Calls[0]
	return first.SkipReason == "" && !s.readOnly(first.Name)
}

// parked reports whether the first open call has run, and waits for something to happen.
func (s *State) parked() bool { return s.Turn.Wait != nil || len(s.Tree.awaited()) > 0 }

// nextForCall deals with the first open call.
func (s *State) nextForCall(w World) Action {
	call := s.Turn.Calls[0]
	switch {
	case len(s.Tree.awaited()) > 0:
		return s.nextForChildren(w, call)
	case s.Turn.Wait != nil:
		return s.nextForWait(w, call)
	case call.SkipReason != "":
		return Record{s.message(w, events.RoleTool, events.OriginRuntime, []events.Part{resultPart(call.ID, call.SkipReason, true)})}
	case s.Turn.Approval != nil:
		return s.nextForApproval(w)
	}
	if rule, expiry := w.gate(call); rule != "" {
		return Record{s.approvalRequest(w, call, rule, expiry)}
	}
	task := RunTools{Calls: []events.ToolCall{call.ToolCall}, ReadOnly: s.readOnly(call.Name), Allowance: s.allowance(w)}
	for _, next := range s.Turn.Calls[1:] {
		if rule, _ := w.gate(next); !task.ReadOnly || !s.readOnly(next.Name) || next.SkipReason != "" || rule != "" {
			break
		}
		task.Calls = append(task.Calls, next.ToolCall)
	}
	return task
}

// allowance is the room for the result of each open call.
func (s *State) allowance(w World) compaction.Allowance {
	return s.History.Allowance(s.budget(w, s.worker()), s.Turn.Answered, len(s.Turn.Calls))
}

func resultPart(callID, text string, isError bool) events.Part {
	return events.Part{Type: events.PartToolResult, CallID: callID, Content: events.NewText(text), IsError: isError}
}

// resultText is what the call said when it parked, if it did, followed by text.
func (c OpenCall) resultText(text string) string {
	return strings.TrimPrefix(c.Output+"\n"+text, "\n")
}

// closeCalls answers every open call of a turn that is being stopped.
func (s *State) closeCalls(w World) Record {
	parts := make([]events.Part, len(s.Turn.Calls))
	for i, call := range s.Turn.Calls {
		reason := cmp.Or(call.SkipReason, notStarted)
		switch aborted := s.Stop.Outcome == events.OutcomeAborted && !s.Stop.Gentle; {
		case s.Tree.holdsFor(call.ID):
			reason = pausedChildren
		case i == 0 && (s.Turn.Wait != nil || aborted && s.sideEffectMayRun()):
			reason = interrupted
		}
		parts[i] = resultPart(call.ID, call.resultText(reason), true)
	}
	return Record{s.message(w, events.RoleTool, events.OriginRuntime, parts)}
}

// RunTools runs one call with side effects, or several without. Its outcome is ToolsRan.
type RunTools struct {
	Calls     []events.ToolCall
	ReadOnly  bool
	Allowance compaction.Allowance
}

func (RunTools) action() {}

func (t RunTools) needsFiles() bool {
	return slices.ContainsFunc(t.Calls, func(call events.ToolCall) bool { return !ownTool(call.Name) })
}

// Cancelled reports whether the session is being stopped. A gentle stop lets a side effect finish.
func (t RunTools) Cancelled(s *State, _ World) bool {
	return s.Stop != nil && (t.ReadOnly || !s.Stop.Gentle)
}

// ToolsRan holds the results of the first open calls, in their order.
type ToolsRan struct {
	Results []CallResult
	// Checkpoint is the workspace after a call with side effects, if it changed.
	Checkpoint string
}

// CallResult is what came of one call.
type CallResult struct {
	// Parts are the call's result, cut to its allowance, and then its images.
	Parts []events.Part
	// Notes, Wait and SubGoals are those of the tool's result.
	Notes    []string
	Wait     *tool.Wait
	SubGoals []tool.SubGoal
}

// settle records the results up to the first call that parks. The calls behind it were
// meant to see what the wait brings. They only read, so they are run again when it is over.
func (o ToolsRan) settle(s *State, w World) []events.Body {
	var parts []events.Part
	var notes []string
	var parking events.Body
	for _, result := range o.Results {
		var err error
		if parking, err = s.park(w, result, o.Checkpoint); parking != nil {
			break
		}
		if first := result.Parts[0]; err != nil {
			result.Parts = []events.Part{resultPart(first.CallID, OpenCall{Output: first.Content.String()}.resultText(err.Error()), true)}
		}
		parts, notes = append(parts, result.Parts...), s.withNewNotes(notes, result.Notes)
	}
	var bodies []events.Body
	if len(parts) > 0 {
		added := s.message(w, events.RoleTool, "", parts)
		added.Checkpoint, added.Notes = o.Checkpoint, notes
		bodies = append(bodies, added)
	}
	if parking != nil {
		bodies = append(bodies, parking)
	}
	return bodies
}

// park gives the event that parks a call, or nil if the call has its result.
// The error says why it cannot park as it asked to.
func (s *State) park(w World, result CallResult, checkpoint string) (events.Body, error) {
	if result.Wait == nil && result.SubGoals == nil {
		return nil, nil
	}
	callID, parked := result.Parts[0].CallID, events.Parked{Output: result.Parts[0].Content.String(), Checkpoint: checkpoint}
	switch {
	case result.SubGoals == nil:
		return startWait(w, callID, *result.Wait, parked)
	case result.Wait == nil:
		return s.planChildren(w, callID, result.SubGoals, parked)
	}
	return nil, errors.New("a call cannot both wait and start sub-goals")
}
