package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
	"harness-node/internal/util/excerpt"
)

const (
	// maxDepth is how many generations of sub-goals a root may have.
	maxDepth = 3
	// maxReport bounds a child's last words.
	maxReport = 4000
	// familyRetry separates attempts to reach a session whose node may be failing over.
	familyRetry = time.Second
)

var delegateSpec = events.ToolSpec{
	Name:        "delegate",
	Description: events.NewText("Run independent sub-goals in parallel, each by a new agent on a copy of the workspace, from your budget. Returns their reports and patches to apply."),
	Schema:      jsontext.Value(`{"type":"object","properties":{"goals":{"type":"array","items":{"type":"object","properties":{"condition":{"type":"string"},"check":{"type":"string"}},"required":["condition"]}}},"required":["goals"]}`),
}

type delegateArguments struct {
	Goals []struct {
		Condition string `json:"condition"`
		Check     string `json:"check"`
	} `json:"goals"`
}

func (t *Tree) child(sessionID string) *Child {
	for i := range t.Children {
		if t.Children[i].SessionID == sessionID {
			return &t.Children[i]
		}
	}
	return nil
}

// awaited lists the children of the open call.
func (t *Tree) awaited() (children []Child) {
	for _, child := range t.Children {
		if child.CallID != "" {
			children = append(children, child)
		}
	}
	return children
}

func (s *State) nextForDelegate(w World, call OpenCall) Action {
	children := s.Tree.awaited()
	if len(children) == 0 {
		planned, err := s.planChildren(w, call.ToolCall)
		if err != nil {
			return s.refuse(w, err.Error())
		}
		return Record{planned}
	}
	if s.Turn.Wait == nil {
		return startChildren{callID: call.ID, parent: s.Setup, children: children}
	}
	for _, child := range children {
		if child.Report == nil {
			return s.rest(w, time.Time{})
		}
	}
	return collectChildren{callID: call.ID, children: children, allowance: s.allowance(w)}
}

// planChildren gives each child an equal share of what the session has left,
// and keeps one share back. The session spends nothing while they run, so the
// tree as a whole stays within the root's limits.
func (s *State) planChildren(w World, call events.ToolCall) (*events.ChildrenPlanned, error) {
	args, err := arguments[delegateArguments](call)
	if err != nil {
		return nil, err
	}
	n, lineage := len(args.Goals), s.Setup.Lineage
	spare := lineage.Allowance - s.Tree.Granted
	if n == 0 || n > spare {
		return nil, fmt.Errorf("goals: %d given, and %d more sub-goals may be started; do the rest yourself", n, spare)
	}
	payer := s.Goal
	if !s.forGoal() {
		payer = goal.New(goal.Defaults, 0)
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
	planned := &events.ChildrenPlanned{CallID: call.ID}
	for i, sub := range args.Goals {
		terms := events.Goal{Condition: sub.Condition, Check: sub.Check, Evaluator: payer.Terms.Evaluator, Limits: share}
		if terms.Evaluator == events.NoEvaluator && terms.Check == "" {
			terms.Evaluator = ""
		}
		if err := goal.Validate(terms, w.Now); err != nil {
			return nil, fmt.Errorf("goals[%d]: %w", i, err)
		}
		terms.Condition += s.standingOrders()
		id := events.SessionIDFor(fmt.Sprintf("%s/%s/%d", s.ID, call.ID, i))
		planned.Children = append(planned.Children, events.Child{SessionID: id, Goal: terms, Lineage: lineage})
	}
	return planned, nil
}

// standingOrders passes on what the operator has said during the goal, which binds its sub-goals too.
func (s *State) standingOrders() string {
	if !s.forGoal() || len(s.Pins) == 0 {
		return ""
	}
	return "\n\nThis is part of a larger goal, during which the operator said the following. Keep to any rule in it.\n" +
		excerpt.Tail(strings.Join(s.instructions(), "\n\n"), maxReport)
}

// persist repeats a dealing with another session until it is done or refused for good.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		var cause *refusal.Error
		final := errors.As(err, &cause) && cause.Kind != refusal.Full && cause.Kind != refusal.Unavailable
		if err == nil || final || clock.Sleep(ctx, familyRetry) != nil {
			return err
		}
	}
}

// startChildren creates the planned sessions.
type startChildren struct {
	stoppable
	callID   string
	parent   events.SessionCreated
	children []Child
}

func (startChildren) usesFiles() {}

func (t startChildren) perform(ctx context.Context, env taskEnv) outcome {
	started := facts{&events.WaitStarted{CallID: t.callID, Children: true}}
	for _, child := range t.children {
		// A start is never cut short, or its goal could be set after the abort that was meant for it.
		err := persist(ctx, func() error {
			return env.Family.StartChild(context.WithoutCancel(ctx), env.sessionID, t.parent, child.Child)
		})
		if ctx.Err() != nil {
			return facts{}
		}
		if err != nil && child.Report == nil {
			started = append(started, &events.ChildReported{Child: child.SessionID, Report: "It could not be started: " + errorText(err)})
		}
	}
	return started
}

// abortChildren stops the children, each of which stops its own.
type abortChildren struct {
	steady
	children []Child
}

func (t abortChildren) perform(ctx context.Context, env taskEnv) outcome {
	for _, child := range t.children {
		if child.Report == nil {
			// A child that was never created, or is deleted, needs no stopping.
			_ = persist(ctx, func() error { return env.Family.Send(ctx, child.SessionID, Abort{}) })
		}
	}
	return facts{&events.ChildrenAborted{}}
}

// collectChildren turns the reports into the call's result.
type collectChildren struct {
	stoppable
	callID    string
	children  []Child
	allowance compaction.Allowance
}

func (collectChildren) usesFiles() {}

func (t collectChildren) perform(ctx context.Context, env taskEnv) outcome {
	var out strings.Builder
	for i, child := range t.children {
		patch := "It changed no file."
		if path, err := env.Family.FetchPatch(ctx, env.sessionID, child.SessionID); err != nil {
			patch = "Its patch could not be fetched: " + errorText(err)
		} else if path != "" {
			patch = "Its changes are not applied. To take them: git apply " + path
		}
		state := "not achieved"
		if child.Report.Achieved {
			state = "achieved"
		}
		fmt.Fprintf(&out, "Sub-goal %d (%s): %s. %s\n%s\n\n", i+1, child.SessionID, state, patch, excerpt.Quote(child.Report.Report))
	}
	done, err := env.save(ctx, t.callID, events.ToolOutput{Text: out.String()}, t.allowance)
	if err != nil {
		return crashed{err}
	}
	return done
}

// notifyParent reports how the session's goal ended.
type notifyParent struct {
	steady
	parent string
	report events.ChildReported
}

func (s *State) report() notifyParent {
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
	return notifyParent{parent: s.Setup.Lineage.Parent, report: report}
}

func (t notifyParent) perform(ctx context.Context, env taskEnv) outcome {
	// A parent that refuses has been deleted.
	_ = persist(ctx, func() error { return env.Family.Send(ctx, t.parent, Report{t.report}) })
	return facts{&events.ParentNotified{}}
}
