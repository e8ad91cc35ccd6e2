package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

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
)

// maxParallelCalls bounds the read-only calls of one session that run at once.
const maxParallelCalls = 8

// ToolSpecs describes the tools that the session itself carries out.
func ToolSpecs(lineage events.Lineage) []events.ToolSpec {
	if lineage.Allowance > 0 {
		return []events.ToolSpec{recallSpec, waitSpec, delegateSpec}
	}
	return []events.ToolSpec{recallSpec, waitSpec}
}

// parks reports whether a tool's progress is all in the journal, so that a crash costs it nothing.
func parks(tool string) bool { return tool == waitSpec.Name || tool == delegateSpec.Name }

// nextCall deals with the first open call.
func (s *State) nextCall(w World) Action {
	call := s.Turn.Calls[0]
	if call.Barred != "" {
		return s.refuse(w, call.Barred)
	}
	if approval := s.Turn.Approval; approval != nil {
		if approval.ExpiresAt.IsZero() || w.Now.Before(approval.ExpiresAt) {
			return s.rest(w, approval.ExpiresAt)
		}
		return Record{&events.ApprovalDecided{ApprovalID: approval.ID, Decision: events.DecisionExpired}}
	}
	if rule, expiry := w.gate(call); rule != "" && s.Turn.Wait == nil {
		return Record{s.approvalRequest(w, call, rule, expiry)}
	}
	switch call.Name {
	case waitSpec.Name:
		return s.nextForWait(w, call)
	case delegateSpec.Name:
		return s.nextForDelegate(w, call)
	}
	task := runTools{calls: []events.ToolCall{call.ToolCall}, readOnly: s.readOnly(call.Name), allowance: s.allowance(w)}
	for _, next := range s.Turn.Calls[1:] {
		if rule, _ := w.gate(next); !task.readOnly || !s.readOnly(next.Name) || parks(next.Name) || next.Barred != "" || rule != "" {
			break
		}
		task.calls = append(task.calls, next.ToolCall)
	}
	return task
}

func (w World) gate(call OpenCall) (rule string, expiry time.Duration) {
	if w.Gate == nil || call.Approved {
		return "", 0
	}
	return w.Gate(call.ToolCall)
}

func (s *State) approvalRequest(w World, call OpenCall, rule string, expiry time.Duration) *events.ApprovalRequested {
	approval := events.Approval{
		ID: events.ApprovalID(s.ID, call.ID), SessionID: s.ID, CallID: call.ID,
		Tool: call.Name, Arguments: call.Arguments, Rule: rule, RequestedAt: w.Now,
	}
	if expiry > 0 {
		approval.ExpiresAt = w.Now.Add(expiry)
	}
	return &events.ApprovalRequested{Approval: approval}
}

// unapproved is the result of a call after this decision, or "" if it may run.
func unapproved(decided *events.ApprovalDecided) string {
	switch {
	case decided.Decision == events.DecisionApproved:
		return ""
	case decided.Decision == events.DecisionExpired:
		return "This call was not run: it needs approval, and the request expired with no answer."
	case decided.Note != "":
		return "This call was not run: the operator denied it, saying: " + decided.Note
	}
	return "This call was not run: the operator denied it."
}

func (s *State) allowance(w World) compaction.Allowance {
	return s.History.Allowance(s.budget(w, s.worker()), s.Turn.Answered, len(s.Turn.Calls))
}

func result(callID, text string, isError bool) events.Part {
	return events.Part{Type: events.PartToolResult, CallID: callID, Content: events.NewText(text), IsError: isError}
}

// refuse answers the first open call with an error, without running it.
func (s *State) refuse(w World, reason string) Record {
	return Record{s.message(w, events.RoleTool, events.OriginRuntime, []events.Part{result(s.Turn.Calls[0].ID, reason, true)})}
}

// closeCalls answers every open call of a turn that is ending.
func (s *State) closeCalls(w World) Record {
	parts := make([]events.Part, len(s.Turn.Calls))
	for i, call := range s.Turn.Calls {
		reason := cmp.Or(call.Barred, notStarted)
		if i == 0 && (s.Turn.Wait != nil || s.underWay() && s.Stop != nil && !s.Stop.Gentle) {
			reason = interrupted
		}
		parts[i] = result(call.ID, reason, true)
	}
	return Record{s.message(w, events.RoleTool, events.OriginRuntime, parts)}
}

// arguments decodes a call's arguments, with an error fit for the model.
func arguments[T any](call events.ToolCall) (args T, err error) {
	if err := json.Unmarshal(call.Arguments, &args, json.RejectUnknownMembers(true)); err != nil {
		return args, fmt.Errorf("bad arguments for %s: %w", call.Name, err)
	}
	return args, nil
}

// runTools runs one call with side effects, or several without.
type runTools struct {
	calls     []events.ToolCall
	readOnly  bool
	allowance compaction.Allowance
}

func (runTools) action()    {}
func (runTools) usesFiles() {}

func (t runTools) yields(s *State, _ World) bool {
	return s.Stop != nil && (t.readOnly || !s.Stop.Gentle)
}

func (t runTools) perform(ctx context.Context, env taskEnv) outcome {
	answers := make([]answered, len(t.calls))
	run := func(i int) (err error) {
		defer contain(&err)
		answers[i], err = t.run(ctx, env, t.calls[i])
		return err
	}
	var others errgroup.Group
	others.SetLimit(maxParallelCalls)
	for i := 1; i < len(t.calls); i++ {
		others.Go(func() error { return run(i) })
	}
	if err := cmp.Or(run(0), others.Wait()); err != nil {
		return crashed{err}
	}
	all := answers[0]
	for _, other := range answers[1:] {
		all.parts = slices.Concat(all.parts, other.parts)
	}
	return all
}

func (t runTools) run(ctx context.Context, env taskEnv, call events.ToolCall) (answered, error) {
	if call.Name == recallSpec.Name {
		return env.keep(ctx, call.ID, recall(ctx, env, call, t.allowance.Chars), t.allowance)
	}
	output := outputOf(env.workspace.Run(ctx, tool.Call{ToolCall: call, SessionID: env.sessionID, Room: t.allowance.Chars}))
	if t.readOnly {
		return env.keep(ctx, call.ID, output, t.allowance)
	}
	return env.save(ctx, call.ID, output, t.allowance)
}

func outputOf(r tool.Result) events.ToolOutput {
	return events.ToolOutput{Text: r.Text, Blobs: r.Images, IsError: r.IsError}
}

// save is keep for a call that may have changed files. They are saved before
// the result is, so no journal is ever ahead of its workspace.
func (env taskEnv) save(ctx context.Context, callID string, output events.ToolOutput, allowance compaction.Allowance) (answered, error) {
	checkpoint, note, err := env.workspace.Checkpoint(ctx)
	if err != nil {
		return answered{}, fmt.Errorf("checkpoint: %w", err)
	}
	if note != "" {
		output.Text += "\n" + note
	}
	done, err := env.keep(ctx, callID, output, allowance)
	done.checkpoint = checkpoint
	return done, err
}

// keep cuts an output to the allowance, and stores the whole if it was cut.
func (env taskEnv) keep(ctx context.Context, callID string, output events.ToolOutput, allowance compaction.Allowance) (answered, error) {
	parts := allowance.Cap(callID, output)
	if handle := parts[0].Handle; handle != "" {
		if err := env.Store.PutObject(ctx, env.sessionID, handle, []byte(output.Text)); err != nil {
			return answered{}, fmt.Errorf("storing a tool's output: %w", err)
		}
	}
	return answered{parts: parts}, nil
}

// answered holds the results of the first open calls.
type answered struct {
	parts      []events.Part
	checkpoint string
}

func (o answered) settle(s *State, w World) []events.Body {
	added := s.message(w, events.RoleTool, "", o.parts)
	added.Checkpoint = o.checkpoint
	return []events.Body{added}
}

// blocked is a task that cannot be done until the operator mends something.
type blocked struct {
	reason string
}

func (o blocked) settle(s *State, w World) []events.Body {
	if s.Turn == nil {
		return []events.Body{&events.GoalPaused{Reason: events.PauseBlocked, Detail: o.reason}}
	}
	end := events.TurnEnd{Outcome: events.OutcomeError, Error: o.reason}
	if s.Turn.ForGoal {
		end.Halt = events.PauseBlocked
	}
	return []events.Body{s.closeCalls(w).Body, &end}
}
