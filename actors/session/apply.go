package session

import (
	"cmp"
	"errors"
	"fmt"

	"harness-node/events"
)

// How much a session remembers. The oldest go first.
const (
	maxReceipts = 1024
	maxSignals  = 64
	maxPins     = 1024
)

// ErrUnknownEvent is Apply's error for a type of event that this version cannot apply.
var ErrUnknownEvent = errors.New("this version does not know the type")

// Apply changes the state by the next event, live and in replay alike. After an
// error the journal is damaged, and the state is not to be used.
//
// When the same events come to give another state, raise applyVersion.
func (s *State) Apply(e events.Event) error {
	if _, creates := e.Body.(*events.SessionCreated); e.Seq != s.Seq+1 || creates != (s.Seq == 0) {
		return fmt.Errorf("event %d (%s) cannot follow event %d", e.Seq, e.Body.Type(), s.Seq)
	}
	s.Seq, s.UpdatedAt, s.Writer, s.Released = e.Seq, e.Time, e.Node, false
	if e.Key != "" {
		s.Receipts = appendBounded(s.Receipts, Receipt{e.Key, e.Digest, e.Seq}, maxReceipts)
	}
	s.Crashes.observe(e.Body, s.Admission.Queued)
	wasActive := s.Goal.Active()
	if err := s.applyBody(e); err != nil {
		return fmt.Errorf("event %d (%s): %w", e.Seq, e.Body.Type(), err)
	}
	s.Cache.observe(e)
	s.Flex.observe(e)
	s.endFinishedStop()
	s.forgetChildren()
	s.trackAdmission(e, wasActive)
	return nil
}

func (s *State) applyBody(e events.Event) error {
	switch body := e.Body.(type) {
	case *events.SessionCreated:
		return s.created(e, body)
	case *events.SessionRecovered:
		s.skipUnsureCalls()
	case *events.SessionDamaged:
		s.damaged(e.Seq, body)
	case *events.SessionReleased:
		s.Released = true
	case *events.SessionClaimed, *events.SessionQueued, *events.SessionStalled: // see trackAdmission
	case *events.SessionPrepared:
		s.prepared(body)
	case *events.ChangesPushed:
		s.Pushed = body
	case *events.SessionForked:
		s.forked(e, body)
	case *events.ModelChanged:
		s.useModel(body.Model)
	case *events.StopRequested:
		s.stopRequested(body)
	case *events.StopDecided:
		s.stopDecided(body)
	case *events.InputQueued:
		s.inputQueued(e.Seq, body)
	case *events.MessageAdded:
		s.watchWorkdir(body)
		return s.messageAdded(body)
	case *events.RevertRequested:
		s.Workdir.Reverting = true
	case *events.FilesReverted:
		s.filesReverted(body)
	case *events.TurnStalled:
		s.stalled(body.Stall)
	case *events.GoalStalled:
		s.stalled(body.Stall)
	case *events.RequestRefused:
		s.Retry.Mend = *body
	case *events.TurnEnd:
		return s.turnEnded(body)
	case *events.UsageAdded:
		s.charge(body.Calls, body.Usage)
	case *events.CompactionRequested, *events.CompactionFailed, *events.HistoryCompacted,
		*events.ContextOverflowed, *events.ReasoningDropped:
		return s.applyCompaction(e)
	case *events.GoalSet:
		s.goalSet(e.Seq, body)
	case *events.JobsStopped:
		s.StoppedJobs = body.Commands
	case *events.FilesCompared:
		s.filesCompared(body)
	case *events.GoalStarted, *events.GoalUpdated, *events.GoalChecked, *events.GoalEval, *events.GoalEvalFailed,
		*events.GoalPaused, *events.GoalResumed, *events.GoalAchieved, *events.GoalCleared:
		return s.applyGoal(e)
	case *events.SignalReceived:
		s.Signals = appendBounded(s.Signals, *body, maxSignals)
	case *events.WaitStarted, *events.ChildrenPlanned, *events.ApprovalRequested, *events.ApprovalDecided:
		return s.applyParking(e)
	case *events.ChildrenAborted, *events.ChildrenPaused, *events.ChildrenResumed, *events.ChildReported, *events.ChildSpent, *events.ParentNotified:
		s.applyTree(e)
	default:
		return ErrUnknownEvent
	}
	return nil
}

func (s *State) created(e events.Event, setup *events.SessionCreated) error {
	if setup.Format > events.FormatVersion {
		return fmt.Errorf("format %d is newer than this node's %d", setup.Format, events.FormatVersion)
	}
	s.ID, s.CreatedAt, s.Setup, s.Checkpoint = e.SessionID, e.Time, *setup, setup.Base
	if setup.Submission != nil {
		s.submitted(setup.Submission)
	}
	return nil
}

// skipUnsureCalls keeps a side effect from running twice. The last owner may have begun the
// first open call, so that one is never run again. The later ones were asked for on
// the assumption that it worked, so they are skipped as well, unless they only read.
func (s *State) skipUnsureCalls() {
	if !s.sideEffectMayRun() {
		return
	}
	for i, call := range s.Turn.Calls {
		if !s.readOnly(call.Name) {
			s.Turn.Calls[i].SkipReason = notStarted
		}
	}
	s.Turn.Calls[0].SkipReason = outcomeUnknown
}

// forked cuts the copy loose from everything that still belongs to the original: its
// queued prompts, its running call, its jobs and its sub-goals.
func (s *State) forked(e events.Event, fork *events.SessionForked) {
	if fork.Place.Base != s.Setup.Base || s.Setup.Workdir != "" {
		s.Checkpoint = fork.Place.Base
	}
	if s.Setup.Workdir != fork.Place.Workdir && s.Setup.System.Len() > 0 {
		s.MovedFrom = s.Setup.Workdir
	}
	s.ForkedFrom, s.CreatedAt, s.Setup.Place = fork.From, e.Time, fork.Place
	s.useModel(fork.Model)
	s.Setup.Lineage.Parent, s.Setup.Payer, s.Setup.GoalID, s.Setup.TermsDigest = "", events.Payer{Submitter: fork.Submitter}, "", fork.TermsDigest
	s.Setup.Push, s.Pushed = "", nil // the branch is the original's
	if fork.Baseline != nil && s.Goal != nil && s.Goal.Start != nil {
		start := *s.Goal.Start
		start.Baseline, s.Goal.Start = *fork.Baseline, &start
	}
	s.OwnUsage, s.Workdir, s.LastNode = events.Usage{}, WorkdirState{Note: s.Workdir.Note}, ""
	s.Inbox, s.Receipts, s.Retry, s.Tree = nil, nil, RetryState{}, Tree{}
	if s.Turn != nil {
		s.Turn.skipCalls(notStarted)
	}
	s.stopRequested(&events.StopRequested{})
}

func (s *State) inputQueued(seq uint64, input *events.InputQueued) {
	s.Inbox, s.Damage = append(s.Inbox, Input{seq, *input}), nil
	if input.Model != "" { // another model need not wait for this one
		s.Retry.Stall = nil
	}
}

func (s *State) applyCompaction(e events.Event) error {
	switch body := e.Body.(type) {
	case *events.CompactionRequested:
		s.CompactRequest = body
	case *events.CompactionFailed:
		s.compactionEnded(body.Calls, body.Usage)
		s.History.RecordFailure(body.Tokens)
	case *events.HistoryCompacted:
		if s.Summary == nil {
			return errors.New("no summary came before it")
		}
		summary := *s.Summary
		s.compactionEnded(body.Calls, body.Usage)
		s.Summary, s.Compactions, s.LastCompactedAt = nil, s.Compactions+1, e.Time
		return s.History.Splice(body, summary)
	case *events.ContextOverflowed:
		s.charge(min(1, body.Usage.Total()), body.Usage)
		s.History.RecordOverflow(s.prefix(), body)
		s.Retry.Overflows++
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

func (s *State) compactionEnded(calls int, usage events.Usage) {
	s.charge(calls, usage)
	s.CompactRequest, s.Retry.Slows = nil, 0
}

// applyParking applies the events that make the first open call wait, or let it go on.
func (s *State) applyParking(e events.Event) error {
	if !s.hasOpenCall() {
		return errors.New("no call is open")
	}
	first := &s.Turn.Calls[0]
	parked := func(with events.Parked) {
		first.Output, s.Checkpoint = cmp.Or(with.Output, first.Output), cmp.Or(with.Checkpoint, s.Checkpoint)
	}
	switch body := e.Body.(type) {
	case *events.WaitStarted:
		parked(body.Parked)
		s.Turn.Wait = body
		if s.Turn.ForGoal {
			s.Goal.Waited = true
		}
	case *events.ChildrenPlanned:
		parked(body.Parked)
		s.Tree.plan(body)
	case *events.ApprovalRequested:
		s.Turn.Approval = &body.Approval
	case *events.ApprovalDecided:
		s.approvalDecided(first, body)
	}
	return nil
}

func appendBounded[T any](list []T, item T, limit int) []T {
	return append(list[max(0, len(list)+1-limit):], item)
}
