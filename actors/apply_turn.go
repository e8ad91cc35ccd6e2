package actors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"harness-node/compaction"
	"harness-node/events"
)

func (s *State) added(e *events.MessageAdded) error {
	switch m := e.Message; {
	case m.Summary:
		s.Summary = &m
	case m.Role == events.RoleTool:
		return s.answered(e)
	case s.Turn != nil && len(s.Turn.Calls) > 0:
		return fmt.Errorf("call %s has no result", s.Turn.Calls[0].ID)
	case m.Role == events.RoleUser:
		return s.told(e)
	case m.Role == events.RoleAssistant && s.Turn != nil:
		s.replied(e)
	default:
		return fmt.Errorf("a message of role %q cannot stand here", m.Role)
	}
	return nil
}

// told applies a user message, which opens a turn if none is open.
func (s *State) told(e *events.MessageAdded) error {
	m, opens := e.Message, s.Turn == nil
	if opens {
		// A prompt that was queued before the goal was set is a request of its own.
		s.Turn = &Turn{ForGoal: s.Goal.Active() && (m.Origin == events.OriginGoal || e.Input > s.Goal.Since)}
		s.Weather = Weather{}
	}
	s.History.Add(m, opens)
	switch {
	case m.Origin == events.OriginOperator:
		return s.delivered(e)
	case m.Origin == events.OriginGoal && s.Turn.ForGoal:
		s.Goal.Instructed()
	case s.Progress.NeedsNudge():
		s.Progress.Nudged = true
	}
	return nil
}

func (s *State) delivered(e *events.MessageAdded) error {
	i := slices.IndexFunc(s.Inbox, func(in Input) bool { return in.Seq == e.Input })
	if i < 0 {
		return fmt.Errorf("input %d is not in the inbox", e.Input)
	}
	if model := s.Inbox[i].Model; model != "" {
		if model != s.Setup.Model {
			s.History.MaxBytes = 0
		}
		s.Setup.Model, s.Weather = model, Weather{}
	}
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

func (s *State) replied(e *events.MessageAdded) {
	m, turn := e.Message, s.Turn
	s.History.Add(m, false)
	s.History.Observe(s.prefix(), e.Usage)
	s.charge(1, e.Usage)
	s.Usage.LastInput, s.LastWindow = cmp.Or(e.Usage.Prompt(), s.Usage.LastInput), e.Context.Window
	s.Weather.calm()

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
	turn.bar(cutOffCall)
}

// bar keeps every open call from running.
func (t *Turn) bar(reason string) {
	t.Wait, t.Approval = nil, nil
	for i := range t.Calls {
		t.Calls[i].Barred = reason
	}
}

// answered applies the results of the first open calls.
func (s *State) answered(e *events.MessageAdded) error {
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
		s.Tree.Children = slices.DeleteFunc(s.Tree.Children, func(c Child) bool { return c.CallID == call.ID })
		turn.Calls, parts = turn.Calls[1:], parts[n:]
	}
	turn.Wait, turn.Approval = nil, nil
	turn.Answered += compaction.Weigh(e.Message.Parts).Chars
	s.History.Add(e.Message, false)
	s.Checkpoint = cmp.Or(e.Checkpoint, s.Checkpoint)
	if i := s.signal(e.Signal); i >= 0 {
		s.Signals = slices.Delete(s.Signals, i, i+1)
	}
	if e.Message.Origin != events.OriginRuntime {
		s.Recoveries = 0
	}
	return nil
}

func (s *State) turnEnded(end *events.TurnEnd) error {
	turn := s.Turn
	if turn == nil || len(turn.Calls) > 0 {
		return errors.New("no turn is ready to end")
	}
	switch {
	case end.Halt != "" && s.Goal.Active():
		s.Goal.Halt = &events.GoalPaused{Reason: end.Halt, Detail: end.Error}
	case turn.ForGoal && end.Outcome != events.OutcomeAborted:
		s.Goal.EndTurn(turn.Progressed)
	case turn.ForGoal: // a pause was called off, so the work goes on
		s.Goal.Interrupted()
	}
	// Limits that led nowhere are forgotten, so that a mended server gets a fresh start.
	if end.Outcome == events.OutcomeError && s.Weather.Overflows > 0 {
		s.Windows, s.History.MaxBytes = nil, 0
	}
	s.Weather.calm()
	s.Turn, s.LastTurn, s.Stop, s.Recoveries = nil, end, nil, 0
	s.Pins = slices.DeleteFunc(s.Pins, func(pin compaction.Pin) bool { return !s.Goal.Open() || pin.Input < s.Goal.Since })
	return nil
}
