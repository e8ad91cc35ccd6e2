package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"harness-node/compaction"
	"harness-node/events"
)

func (s *State) messageAdded(e *events.MessageAdded) error {
	s.Checkpoint = cmp.Or(e.Checkpoint, s.Checkpoint)
	switch m := e.Message; {
	case m.Summary:
		s.Summary = &m
	case m.Role == events.RoleTool:
		return s.resultsAdded(e)
	case s.hasOpenCall():
		return fmt.Errorf("call %s has no result", s.Turn.Calls[0].ID)
	case m.Role == events.RoleUser:
		return s.userMessageAdded(e)
	case m.Role == events.RoleAssistant && s.Turn != nil:
		s.LastNode = s.Writer.Name()
		s.replyAdded(e)
	default:
		return fmt.Errorf("a message of role %q cannot stand here", m.Role)
	}
	return nil
}

// userMessageAdded opens a turn if none is open.
func (s *State) userMessageAdded(e *events.MessageAdded) error {
	m, opens := e.Message, s.Turn == nil
	if opens {
		// A prompt that was queued before the goal was set is a request of its own.
		s.Turn = &Turn{ForGoal: s.Goal.Active() && (m.Origin == events.OriginGoal || e.Input > s.Goal.Since)}
		s.Retry, s.StoppedJobs = RetryState{}, nil
	}
	s.History.Add(m, opens)
	switch {
	case m.Origin == events.OriginOperator:
		return s.inputDelivered(e)
	case m.Origin == events.OriginGoal && s.Turn.ForGoal:
		s.Goal.Instructed()
		if !slices.ContainsFunc(s.Tree.held(), Child.unreported) { // the instruction held their reports
			s.Tree.releaseHeld()
		}
	case s.MovedFrom != "" && m.Text() == movedText(s.MovedFrom):
		s.MovedFrom = ""
	case len(s.Turn.Notes) > 0:
		s.Turn.Notes = nil
	case s.Progress.NeedsNudge():
		s.Progress.Nudged = true
	}
	return nil
}

func (s *State) inputDelivered(e *events.MessageAdded) error {
	i := slices.IndexFunc(s.Inbox, func(in Input) bool { return in.Seq == e.Input })
	if i < 0 {
		return fmt.Errorf("input %d is not in the inbox", e.Input)
	}
	s.useModel(s.Inbox[i].Model)
	s.Inbox = slices.Delete(s.Inbox, i, i+1)
	s.Progress.Forgive()
	if s.Turn.ForGoal {
		s.Goal.Steered()
	}
	if text := e.Message.Text(); text != "" {
		s.Pins = appendBounded(s.Pins, compaction.Pin{MessageID: e.Message.ID, Input: e.Input, Text: events.NewText(text)}, maxPins)
	}
	return nil
}

func (s *State) replyAdded(e *events.MessageAdded) {
	m, turn := e.Message, s.Turn
	s.keepMend()
	s.History.Add(m, false)
	s.History.RecordUsage(s.prefix(), e.Usage)
	s.charge(1, e.Usage)
	s.Usage.LastInput, s.LastWindow = cmp.Or(e.Usage.Prompt(), s.Usage.LastInput), e.Context.Window
	s.Retry.clearFailures()

	turn.Answered = 0
	for _, part := range m.Parts {
		if part.Type == events.PartToolCall {
			turn.Calls = append(turn.Calls, OpenCall{ToolCall: part.Call()})
		}
	}
	if m.Stop == events.StopDone {
		turn.CutOffs = 0
		return
	}
	turn.CutOffs++
	turn.skipCalls(cutOffCall)
}

// skipCalls keeps every open call from running.
func (t *Turn) skipCalls(reason string) {
	t.Wait, t.Approval = nil, nil
	for i := range t.Calls {
		t.Calls[i].SkipReason = reason
	}
}

// resultsAdded applies the results of the first open calls.
func (s *State) resultsAdded(e *events.MessageAdded) error {
	turn := s.Turn
	if turn == nil || len(e.Message.Parts) == 0 {
		return errors.New("results answer no call")
	}
	for parts := e.Message.Parts; len(parts) > 0; {
		if len(turn.Calls) == 0 || parts[0].Type != events.PartToolResult || parts[0].CallID != turn.Calls[0].ID {
			return fmt.Errorf("result %q does not answer the next call", parts[0].CallID)
		}
		call, n := turn.Calls[0], 1
		for n < len(parts) && parts[n].Type == events.PartBlob {
			n++
		}
		if s.Progress.Observe(call.ToolCall, parts[:n]) {
			turn.Progressed = true
		}
		s.Tree.Children = slices.DeleteFunc(s.Tree.Children, func(c Child) bool { return c.CallID == call.ID && c.Status == ChildAwaited })
		turn.Calls, parts = turn.Calls[1:], parts[n:]
	}
	turn.Wait, turn.Approval = nil, nil
	turn.Notes = append(turn.Notes, e.Notes...)
	turn.Answered += compaction.SizeOf(e.Message.Parts).Chars
	s.History.Add(e.Message, false)
	if i := s.signalIndex(e.Signal); i >= 0 {
		s.Signals = slices.Delete(s.Signals, i, i+1)
	}
	return nil
}

// turnEnded also ends a stop, unless that has yet to pause the goal. The event says
// so by its Halt, which in a journal without stop.decided is the only record of the cause.
func (s *State) turnEnded(end *events.TurnEnd) error {
	turn, stop := s.Turn, s.Stop
	if turn == nil || len(turn.Calls) > 0 {
		return errors.New("no turn is ready to end")
	}
	s.Turn, s.LastTurn, s.Stop = nil, end, nil
	s.noteReport(turn, end)
	switch {
	case end.Halt != "" && s.Goal.Active():
		s.Stop = cmp.Or(stop, &Stop{})
		s.Stop.Outcome, s.Stop.Reason, s.Stop.Detail = end.Outcome, end.Halt, end.Error
	case turn.ForGoal && end.Outcome != events.OutcomeAborted:
		s.Goal.EndTurn(turn.Progressed)
	case turn.ForGoal: // a pause was called off, so the work goes on
		s.Goal.Interrupted()
	}
	// Limits that led nowhere are forgotten, so that a mended server gets a fresh start.
	if end.Outcome == events.OutcomeError && s.Retry.Overflows > 0 {
		s.Windows, s.History.MaxBytes = nil, 0
	}
	s.Retry.clearFailures()
	s.Pins = slices.DeleteFunc(s.Pins, func(pin compaction.Pin) bool { return !s.Goal.Open() || pin.Input < s.Goal.Since })
	return nil
}
