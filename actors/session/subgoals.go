package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

const (
	// maxDepth is how many generations of sub-goals a root may have.
	maxDepth = 3
	// maxReport bounds a child's last words.
	maxReport = 4000
)

// planChildren gives each child an equal share of what the session has left,
// and keeps one share back. The session spends nothing while they run, so the
// tree as a whole stays within the root's limits.
func (s *State) planChildren(w World, callID string, goals []tool.SubGoal, parked events.Parked) (events.Body, error) {
	n, lineage := len(goals), s.Setup.Lineage
	spare := lineage.Allowance - s.Tree.Granted
	if n == 0 || n > spare {
		return nil, fmt.Errorf("goals: %d given, and %d more sub-goals may be started; do the rest yourself", n, spare)
	}
	payer := s.Goal
	if !s.forGoal() {
		payer = goal.New(goal.Defaults, 0)
		if s.Goal.Capped() {
			payer.Terms.MaxTokens, payer.Terms.MaxCostUSD, payer.Spent = s.Goal.Terms.MaxTokens, s.Goal.Terms.MaxCostUSD, s.Goal.Spent
		}
		payer.Spent.Steps = s.Turn.Steps
	}
	share, ok := payer.Share(n)
	if !ok {
		return nil, errors.New("too little of the budget is left to share")
	}
	lineage = events.Lineage{Parent: s.ID, Depth: lineage.Depth + 1}
	if lineage.Depth < maxDepth {
		lineage.Allowance = (spare - n) / (n + 1)
	}
	planned := &events.ChildrenPlanned{CallID: callID, Parked: parked}
	for i, sub := range goals {
		terms := events.Goal{Condition: sub.Condition, Check: sub.Check, Evaluator: payer.Terms.Evaluator, Flex: payer.Terms.Flex, Protect: payer.Terms.Protect, Limits: share}
		if terms.Evaluator == events.NoEvaluator && terms.Check == "" {
			terms.Evaluator = ""
		}
		if err := goal.Validate(terms, w.Now); err != nil {
			return nil, fmt.Errorf("goals[%d]: %w", i, err)
		}
		terms.Condition += s.inheritedRules(goal.MaxTermsBytes - len(terms.Condition) - len(terms.Check))
		id := events.SessionIDFor(fmt.Sprintf("%s/%s/%d", s.ID, callID, i))
		planned.Children = append(planned.Children, events.Child{SessionID: id, Goal: terms, Lineage: lineage})
	}
	return planned, nil
}

// inheritedRules passes on the session's own goal and what the operator has said, since
// their rules bind its sub-goals too. It takes at most room bytes.
func (s *State) inheritedRules(room int) string {
	const heading = "\n\nThat is the whole of this goal. It is one part of the larger task below, whose other parts " +
		"are done by others. Keep to every rule in the larger task, but do not work on the rest of it.\n\n"
	var task []string
	if s.forGoal() {
		task = append(task, s.Goal.Terms.Condition)
	}
	if len(s.Pins) > 0 {
		task = append(task, "The operator said:\n"+excerpt.Ends(strings.Join(s.operatorMessages(), "\n\n"), maxReport, ""))
	}
	if room -= len(heading); len(task) == 0 || room < len(heading) {
		return ""
	}
	return heading + excerpt.Ends(strings.Join(task, "\n\n"), room, "")
}

// nextForChildren goes on with a call that has planned its sub-goals.
func (s *State) nextForChildren(w World, call OpenCall) Action {
	children := s.Tree.awaited()
	switch {
	case s.Turn.Wait == nil:
		return StartChildren{Parent: s.Setup, Children: children, Then: &events.WaitStarted{CallID: call.ID, Children: true}}
	case slices.ContainsFunc(children, Child.unreported):
		return s.rest(w, time.Time{})
	}
	return CollectChildren{CallID: call.ID, Output: call.resultText(""), Children: children, Allowance: s.allowance(w)}
}

func (c Child) unreported() bool { return c.Report == nil }

// waitsForHeld reports whether a resumed goal has sub-goals to finish before its own work goes on.
func (s *State) waitsForHeld() bool {
	return s.Turn == nil && s.Goal.Active() && slices.ContainsFunc(s.Tree.held(), Child.unreported)
}

func (s *State) nextForHeld(w World) Action {
	held := s.Tree.held()
	if !slices.ContainsFunc(held, func(c Child) bool { return c.Status == ChildPaused }) {
		return s.rest(w, time.Time{})
	}
	resume := &ResumeWithParent{Deadline: s.Goal.Terms.Deadline}
	return StartChildren{Parent: s.Setup, Children: held, Resume: resume, Then: &events.ChildrenResumed{}}
}

// StartChildren creates those of the children that do not exist yet, and gives each the
// command Resume if that is set. Both can be repeated, so a pause may come at any point.
// Its outcome is the event Then, and a report for each child that cannot be started.
type StartChildren struct {
	untilStopped
	Parent   events.SessionCreated
	Children []Child
	Resume   *ResumeWithParent
	Then     events.Body
}

func (StartChildren) needsFiles() bool { return true }

// StopChildren pauses or aborts the children, each of which passes that on to its own.
// Its outcome is events.ChildrenPaused or events.ChildrenAborted.
type StopChildren struct {
	untilDone
	Children []Child
	Gentle   bool
}

// CollectChildren fetches the patches of children that have all reported. Its outcome is
// ToolsRan for the call CallID or, for held children, which have no call, HeldCollected.
type CollectChildren struct {
	untilStopped
	CallID string
	// Output goes before the reports.
	Output    string
	Children  []Child
	Allowance compaction.Allowance
}

func (CollectChildren) needsFiles() bool { return true }

// HeldCollected holds the reports of the children that a goal kept through a pause.
type HeldCollected struct {
	Reports    string
	Checkpoint string
}

func (o HeldCollected) settle(s *State, w World) []events.Body {
	added := s.userMessage(w, events.OriginGoal, s.instruction(w)+"\n\nThe sub-goals that you started before the pause have ended.\n"+o.Reports)
	added.Checkpoint = o.Checkpoint
	return []events.Body{added}
}

// NotifyParent reports how the session's goal ended. Its outcome is events.ParentNotified.
type NotifyParent struct {
	untilDone
	Parent string
	Report events.ChildReported
	// Through is the last event that the report covers.
	Through uint64
}

func (s *State) notifyParent() NotifyParent {
	report := events.ChildReported{Child: s.ID, Steps: s.Steps, Descendants: s.Tree.Granted, Usage: s.Usage.Usage}
	switch g := s.Goal; {
	case g == nil:
		report.Report = "The operator cleared the goal."
	case g.Pause != nil:
		report.Report = fmt.Sprintf("Paused (%s). %s", g.Pause.Reason, g.Pause.Detail)
	default:
		report.Achieved, report.Report = !g.Open(), g.Reason
	}
	report.Report += "\n" + excerpt.Ends(goal.LastWords(s.History.Messages), maxReport, "")
	return NotifyParent{Parent: s.Setup.Lineage.Parent, Report: report, Through: s.Seq}
}
