package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness-node/actors/recall"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/tool"
)

// ownTools are those that every session has, whatever its workspace offers.
func ownTools(store Store) map[string]tool.Tool {
	return map[string]tool.Tool{session.RecallTool: recall.New(store), session.WaitTool: waitTool, session.DelegateTool: delegateTool}
}

var recallSpec = recall.New(nil).Spec()

// ToolSpecs describes a session's own tools. It can delegate only if it may have sub-goals.
func ToolSpecs(lineage events.Lineage) []events.ToolSpec {
	specs := []events.ToolSpec{recallSpec, waitTool.Spec()}
	if lineage.Allowance > 0 {
		specs = append(specs, delegateTool.Spec())
	}
	return specs
}

type waitArguments struct {
	Seconds float64 `json:"seconds,omitzero"`
	Until   string  `json:"until,omitzero"`
	Signal  string  `json:"signal,omitzero"`
	Job     string  `json:"job,omitzero"`
}

var waitTool = tool.New(session.WaitTool,
	"Sleep at no cost until the first of: seconds pass, a time (RFC 3339), a named signal, a job's exit, an operator's message. Use it instead of polling.",
	func(_ context.Context, _ tool.Call, args waitArguments) (tool.Result, error) {
		wait, err := args.wait(now())
		return tool.Result{Wait: &wait}, err
	}).ReadOnly()

func (args waitArguments) wait(now time.Time) (wait tool.Wait, err error) {
	wait = tool.Wait{Signal: args.Signal, Job: args.Job}
	if args.Until != "" {
		if wait.Until, err = time.Parse(time.RFC3339, args.Until); err != nil {
			return wait, fmt.Errorf("until must be an RFC 3339 time, such as %s, which is now", now.Format(time.RFC3339))
		}
	}
	if args.Seconds < 0 || args.Seconds > session.LongestWait.Seconds() {
		return wait, errors.New("a wait cannot be negative, or longer than a year")
	}
	if args.Seconds > 0 {
		wait.Until = earliest(wait.Until, now.Add(time.Duration(args.Seconds*float64(time.Second))))
	}
	if wait == (tool.Wait{}) {
		return wait, errors.New("give seconds, until, signal or job; if only the operator can help, end your turn and say so")
	}
	return wait, nil
}

type delegateArguments struct {
	Goals []tool.SubGoal `json:"goals"`
}

var delegateTool = tool.New(session.DelegateTool,
	"Run independent sub-goals in parallel, each by a new agent on a copy of the workspace, from your budget. They are told your goal. Returns their reports and changes to merge.",
	func(_ context.Context, _ tool.Call, args delegateArguments) (tool.Result, error) {
		if len(args.Goals) == 0 {
			return tool.Result{}, errors.New("goals must name at least one sub-goal")
		}
		return tool.Result{SubGoals: args.Goals}, nil
	}).ReadOnly()
