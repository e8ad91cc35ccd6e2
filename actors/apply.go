package actors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"harness-node/events"
	"harness-node/goal"
)

// How much a session remembers. The oldest go first.
const (
	maxReceipts = 1024
	maxSignals  = 64
	maxPins     = 1024
)

// Apply folds the next event into the state, live and in replay alike. After an
// error the journal is damaged, and the state is not to be used.
func (s *State) Apply(e events.Event) error {
	if _, creates := e.Body.(*events.SessionCreated); e.Seq != s.Seq+1 || creates != (s.Seq == 0) {
		return fmt.Errorf("event %d (%s) cannot follow event %d", e.Seq, e.Body.Type(), s.Seq)
	}
	s.Seq, s.UpdatedAt, s.Writer, s.Released = e.Seq, e.Time, e.Node, false
	if e.Key != "" {
		s.Receipts = appendBounded(s.Receipts, Receipt{e.Key, e.Seq}, maxReceipts)
	}
	if err := s.applyBody(e); err != nil {
		return fmt.Errorf("event %d (%s): %w", e.Seq, e.Body.Type(), err)
	}
	return nil
}

func (s *State) applyBody(e events.Event) error {
	switch body := e.Body.(type) {
	case *events.SessionCreated:
		return s.created(e, body)
	case *events.SessionRecovered:
		s.recovered()
	case *events.SessionReleased:
		s.Released, s.Recoveries = true, 0
	case *events.SessionClaimed: // the envelope says it all
	case *events.SessionForked:
		s.forked(e, body)
	case *events.StopRequested:
		s.stop(Stop{Gentle: body.Gentle, Pause: true})
	case *events.InputQueued:
		s.queued(e.Seq, body)
	case *events.MessageAdded:
		return s.added(body)
	case *events.TurnStalled:
		s.stalled(body.Stall)
	case *events.GoalStalled:
		s.stalled(body.Stall)
	case *events.TurnEnd:
		return s.turnEnded(body)
	case *events.UsageAdded:
		s.charge(body.Calls, body.Usage)
	case *events.CompactionRequested, *events.CompactionFailed, *events.HistoryCompacted,
		*events.ContextOverflowed, *events.ReasoningDropped:
		return s.applyContext(e)
	case *events.GoalSet:
		s.goalSet(e.Seq, body)
	case *events.GoalUpdated, *events.GoalChecked, *events.GoalEval, *events.GoalEvalFailed,
		*events.GoalPaused, *events.GoalResumed, *events.GoalAchieved, *events.GoalCleared:
		return s.applyGoal(e)
	case *events.SignalReceived:
		s.Signals = appendBounded(s.Signals, *body, maxSignals)
	case *events.WaitStarted, *events.ApprovalRequested, *events.ApprovalDecided:
		return s.applyParking(e)
	case *events.ChildrenPlanned, *events.ChildrenAborted, *events.ChildReported, *events.ParentNotified:
		s.applyTree(e)
	default:
		return errors.New("this version does not know the type")
	}
	return nil
}

func (s *State) created(e events.Event, setup *events.SessionCreated) error {
	if setup.Format > events.FormatVersion {
		return fmt.Errorf("format %d is newer than this node's %d", setup.Format, events.FormatVersion)
	}
	s.ID, s.CreatedAt, s.Setup, s.Checkpoint = e.SessionID, e.Time, *setup, setup.Base
	return nil
}

// recovered bars every side effect that the last owner may have started or left undone.
func (s *State) recovered() {
	s.Recoveries++
	if !s.underWay() {
		return
	}
	for i, call := range s.Turn.Calls {
		if !s.readOnly(call.Name) {
			s.Turn.Calls[i].Barred = notStarted
		}
	}
	s.Turn.Calls[0].Barred = outcomeUnknown
}

func (s *State) forked(e events.Event, fork *events.SessionForked) {
	if fork.Place.Base != s.Setup.Base {
		s.Checkpoint = fork.Place.Base
	}
	s.ForkedFrom, s.CreatedAt, s.Setup.Place = fork.From, e.Time, fork.Place
	s.Setup.Model = cmp.Or(fork.Model, s.Setup.Model)
	s.Setup.Lineage.Parent = ""
	s.Inbox, s.Receipts, s.Stop, s.Weather, s.Tree, s.Recoveries = nil, nil, nil, Weather{}, Tree{}, 0
	if s.Turn != nil {
		s.Turn.bar(notStarted)
	}
	s.stop(Stop{Pause: true})
}

func (s *State) stop(stop Stop) {
	if s.CompactRequest = nil; s.busy() {
		s.Stop = &stop
	}
}

func (s *State) queued(seq uint64, input *events.InputQueued) {
	s.Inbox = append(s.Inbox, Input{seq, *input})
	if input.Model != "" { // another model need not wait for this one
		s.Weather.Stall = nil
	}
}

func (s *State) stalled(stall events.Stall) {
	w := &s.Weather
	w.Stall, s.Recoveries = &stall, 0
	if stall.Slow {
		w.Slows++
	}
	if stall.Empty {
		w.Empties++
	}
	if stall.Purpose == events.PurposeWork {
		w.Worker = cmp.Or(stall.NextModel, w.Worker)
	} else {
		w.Evaluator = cmp.Or(stall.NextModel, w.Evaluator)
	}
	// A call that the provider turned away cost nothing, and is not a step.
	if stall.Usage.Total() > 0 {
		s.charge(1, stall.Usage)
	}
}

// calm forgets the failures, but keeps the fallback models.
func (w *Weather) calm() { *w = Weather{Worker: w.Worker, Evaluator: w.Evaluator} }

func (s *State) charge(calls int, usage events.Usage) {
	s.Usage.Usage, s.Steps = s.Usage.Add(usage), s.Steps+calls
	if s.Turn != nil {
		s.Turn.Steps += calls
	}
	if s.Goal.Open() && (s.Turn == nil || s.Turn.ForGoal) {
		s.Goal.Charge(calls, usage)
	}
}

func (s *State) applyContext(e events.Event) error {
	switch body := e.Body.(type) {
	case *events.CompactionRequested:
		s.CompactRequest = body
	case *events.CompactionFailed:
		s.charge(body.Calls, body.Usage)
		s.History.Fail(body.Tokens)
		s.CompactRequest, s.Weather.Slows, s.Recoveries = nil, 0, 0
	case *events.HistoryCompacted:
		if s.Summary == nil {
			return errors.New("no summary came before it")
		}
		summary := *s.Summary
		s.charge(body.Calls, body.Usage)
		s.Summary, s.CompactRequest, s.Weather.Slows, s.Recoveries = nil, nil, 0, 0
		s.Compactions, s.LastCompactedAt = s.Compactions+1, e.Time
		return s.History.Splice(body, summary)
	case *events.ContextOverflowed:
		s.charge(min(1, body.Usage.Total()), body.Usage)
		s.History.Overflowed(s.prefix(), body)
		s.Weather.Overflows++
		if body.Window > 0 {
			if s.Windows == nil {
				s.Windows = map[string]int{}
			}
			s.Windows[body.Model] = body.Window
		}
	case *events.ReasoningDropped:
		s.History.DropOpaque()
	}
	return nil
}

func (s *State) goalSet(seq uint64, set *events.GoalSet) {
	s.Goal, s.Progress = goal.New(set.Goal, seq), goal.Progress{}
	s.wanted()
}

// wanted follows the operator's word that the goal is to go on, which outranks an earlier pause.
func (s *State) wanted() {
	s.Progress.Forgive()
	s.Weather.Stall = nil
	if s.Stop != nil {
		s.Stop.Pause = false
	}
	if s.Turn == nil {
		s.Stop = nil
	}
}

func (s *State) applyGoal(e events.Event) error {
	if s.Goal == nil {
		return errors.New("there is no goal")
	}
	s.Goal.Apply(e)
	s.Recoveries = 0
	switch body := e.Body.(type) {
	case *events.GoalUpdated, *events.GoalResumed:
		s.wanted()
	case *events.GoalChecked:
		s.Checkpoint = cmp.Or(body.Checkpoint, s.Checkpoint)
	case *events.GoalEval:
		s.Weather.calm()
		if body.Model != "" {
			s.charge(1, body.Usage)
		}
	case *events.GoalEvalFailed:
		s.Weather.calm()
		s.charge(1, body.Usage)
	case *events.GoalPaused, *events.GoalAchieved:
		s.goalEnded()
	case *events.GoalCleared:
		if s.Turn != nil && s.Turn.ForGoal {
			s.Turn.ForGoal, s.Stop = false, &Stop{}
		}
		s.Goal = nil
		s.goalEnded()
	}
	return nil
}

func (s *State) goalEnded() {
	s.Tree.ReportDue = s.Setup.Lineage.Parent != "" && !s.Tree.Reported
	if s.Turn != nil {
		return
	}
	s.Stop, s.Weather = nil, Weather{}
	if !s.Goal.Open() {
		s.Pins = nil
	}
}

func (s *State) applyParking(e events.Event) error {
	if s.Turn == nil || len(s.Turn.Calls) == 0 {
		return errors.New("no call is open")
	}
	first := &s.Turn.Calls[0]
	switch body := e.Body.(type) {
	case *events.WaitStarted:
		s.Turn.Wait = body
	case *events.ApprovalRequested:
		s.Turn.Approval = &body.Approval
	case *events.ApprovalDecided:
		s.Turn.Approval = nil
		first.Approved, first.Barred = body.Decision == events.DecisionApproved, unapproved(body)
	}
	return nil
}

func (s *State) applyTree(e events.Event) {
	tree := &s.Tree
	switch body := e.Body.(type) {
	case *events.ChildrenPlanned:
		for _, child := range body.Children {
			tree.Children = append(tree.Children, Child{Child: child, CallID: body.CallID})
			tree.Granted += 1 + child.Lineage.Allowance
		}
	case *events.ChildrenAborted:
		for i := range tree.Children {
			tree.Children[i].CallID = ""
		}
	case *events.ChildReported:
		if child := tree.child(body.Child); child != nil {
			child.Report = body
			tree.Granted -= child.Lineage.Allowance - body.Descendants
		}
		s.charge(body.Steps, body.Usage)
	case *events.ParentNotified:
		tree.ReportDue, tree.Reported = false, true
	}
	tree.Children = slices.DeleteFunc(tree.Children, func(c Child) bool { return c.CallID == "" && c.Report != nil })
}

func appendBounded[T any](list []T, item T, limit int) []T {
	return append(list[max(0, len(list)+1-limit):], item)
}
