package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/goal/checkfiles"
	"harness-node/tool"
)

// maxCheckOutput is how much of a check's output an event holds.
const maxCheckOutput = 8000

// notKept is an error of the store. Any other error of a check is the operator's to mend.
type notKept struct{ error }

// outcomeOf gives the outcome of a task that ends with one event.
func outcomeOf(body events.Body, doing string, err error) (session.Outcome, error) {
	if failure, ok := errors.AsType[notKept](err); ok {
		return nil, failure.error
	} else if err != nil {
		return session.Blocked{Reason: doing + ": " + session.ErrorText(err)}, nil
	}
	return session.Facts{body}, nil
}

const cannotCheck = "the check could not be run"

func (env *taskEnv) startGoal(ctx context.Context, t session.StartGoal) (session.Outcome, error) {
	id, err := env.workspace.Baseline(ctx, events.Items(t.Terms.Files))
	started := &events.GoalStarted{Baseline: id}
	if err != nil || t.Terms.Check == "" {
		return outcomeOf(started, "the baseline could not be taken", err)
	}
	if started.Check, started.Checkpoint, err = env.checkWorkspace(ctx, t.Terms.Check); err != nil {
		return outcomeOf(nil, cannotCheck, err)
	}
	after, err := env.survey(ctx, session.Yardstick{Baseline: id})
	started.Print, started.Home = after.print(), after.Outside.Sums()
	return outcomeOf(started, cannotCheck, err)
}

func (env *taskEnv) runCheck(ctx context.Context, t session.RunCheck) (session.Outcome, error) {
	checked, err := env.gatherEvidence(ctx, t)
	return outcomeOf(checked, cannotCheck, err)
}

// gatherEvidence looks at the files both before and after the check. A forged test can put
// itself back as it runs, and the code under test can forge one.
func (env *taskEnv) gatherEvidence(ctx context.Context, t session.RunCheck) (*events.GoalChecked, error) {
	before, err := env.surveyWithoutBytecode(ctx, t.Yardstick)
	if err != nil {
		return nil, err
	}
	run, checkpoint, err := env.checkWorkspace(ctx, t.Terms.Check)
	if err != nil {
		return nil, err
	}
	after, err := env.survey(ctx, t.Yardstick)
	if err != nil {
		return nil, err
	}
	after.join(before)
	checked := &events.GoalChecked{
		Revision: t.Revision, Passed: run.Passed, Output: run.Output, Handle: run.Handle, Failure: run.Failure,
		Unchanged: before.Unknown == "" && before.print() == t.Print, Checkpoint: checkpoint,
	}
	if run.Passed && (t.Terms.Protect == nil || len(after.checkFiles()) == 0) {
		if err := env.checkCopies(ctx, t, after, checked); err != nil {
			return nil, err
		}
	}
	checked.Files, err = after.summary(true)
	return checked, err
}

// maxRemoval bounds one command that deletes bytecode.
const maxRemoval = 50_000

// surveyWithoutBytecode first deletes the bytecode that has changed, which Python makes
// again as it needs it. Any run leaves some, so each check would otherwise need a second.
func (env *taskEnv) surveyWithoutBytecode(ctx context.Context, y session.Yardstick) (*survey, error) {
	found, err := env.survey(ctx, y)
	var paths strings.Builder
	for _, undo := range found.undos {
		if quoted, err := syntax.Quote(undo.Path, syntax.LangBash); err == nil && checkfiles.IsBytecode(undo.Path) && paths.Len() < maxRemoval {
			paths.WriteString(" " + quoted)
		}
	}
	if err != nil || paths.Len() == 0 {
		return found, err
	}
	// Whatever is still there afterwards is left out of the second run.
	if _, _, err := env.workspace.Check(ctx, "rm -f --"+paths.String()); err != nil {
		return nil, err
	}
	return env.survey(ctx, y)
}

// checkCopies runs the check with the original check files if any have changed, and with the hidden files.
func (env *taskEnv) checkCopies(ctx context.Context, t session.RunCheck, found *survey, checked *events.GoalChecked) (err error) {
	trial := Trial{Command: t.Terms.Check, Baseline: t.Baseline}
	if len(found.undos) > 0 {
		original := trial
		for _, undo := range found.undos {
			if undo.Content == nil {
				original.Reset = append(original.Reset, undo.Path)
			} else {
				original.Files = append(original.Files, events.File{Path: undo.Path, Data: undo.Content})
			}
		}
		output, passed, err := env.workspace.Try(ctx, original)
		if err != nil {
			return err
		}
		if checked.Original, err = env.keepRun(ctx, "", output, passed); err != nil {
			return err
		}
		if passed { // then the agent's check files are not needed, and get no say over the hidden ones
			trial = original
		} else {
			found.blameDerived()
		}
	}
	if hidden := events.Items(t.Terms.HiddenFiles); len(hidden) > 0 {
		return env.checkHidden(ctx, trial, hidden, checked)
	}
	return nil
}

// failsWhenSealed ends an output, and is short enough for a verdict to quote it whole.
const failsWhenSealed = "\n[it passed in the workspace, but fails, even without the hidden tests, on the copy that they need: " +
	"that reaches no background jobs, and only the hosts in sandbox.hosts]"

// checkHidden runs the check with the hidden files. If that fails, it finds out whether they are the
// cause, since the worker cannot see the output and would look for a fault that is not there.
func (env *taskEnv) checkHidden(ctx context.Context, without Trial, hidden []events.File, checked *events.GoalChecked) error {
	without.Sealed = true
	with := without
	with.Files = slices.Concat(with.Files, hidden)
	output, passed, err := env.workspace.Try(ctx, with)
	if err != nil {
		return err
	}
	output, done, err := env.load(ctx, output)
	if err != nil {
		return err
	}
	checked.Hidden = describeRun(output.Text, passed) // with no handle, which the worker could recall
	if done(); passed {
		return nil
	}
	if output, passed, err = env.workspace.Try(ctx, without); err != nil || passed {
		return err
	}
	output.Text = strings.TrimRight(output.Text, "\n") + failsWhenSealed
	run, err := env.keepRun(ctx, "", output, false)
	if err == nil {
		checked.Passed, checked.Output, checked.Handle, checked.Failure = false, run.Output, run.Handle, run.Failure
		checked.Original, checked.Hidden = nil, nil
	}
	return err
}

// checkWorkspace runs a check in the workspace itself, and saves what that changed.
func (env *taskEnv) checkWorkspace(ctx context.Context, command string) (run *events.CheckRun, checkpoint string, err error) {
	output, passed, err := env.workspace.Check(ctx, command)
	if err != nil {
		return nil, "", err
	}
	checkpoint, note, err := env.workspace.Checkpoint(ctx)
	if err != nil {
		return nil, "", notKept{fmt.Errorf("checkpoint: %w", err)}
	}
	run, err = env.keepRun(ctx, note+"\n", output, passed)
	return run, checkpoint, err
}

func describeRun(output string, passed bool) *events.CheckRun {
	output = cmp.Or(strings.TrimSpace(output), "(no output)")
	run := &events.CheckRun{Passed: passed, Output: goal.Shorten(output, maxCheckOutput)}
	if !passed {
		run.Failure = goal.FailurePrint(output)
	}
	return run
}

// keepRun also stores the whole output of a failure, if the worker may be shown only a part.
func (env *taskEnv) keepRun(ctx context.Context, preface string, result tool.Result, passed bool) (*events.CheckRun, error) {
	result, done, err := env.load(ctx, result)
	if err != nil {
		return nil, err
	}
	defer done()
	output := preface + result.Text
	run := describeRun(output, passed)
	if len(output) > maxCheckOutput || !passed && len(output) > goal.AlwaysShown {
		run.Handle = compaction.OutputHandle(output)
		if err := env.Store.PutObject(ctx, env.sessionID, run.Handle, []byte(output)); err != nil {
			return nil, notKept{fmt.Errorf("storing a check's output: %w", err)}
		}
	}
	return run, nil
}

func (env *taskEnv) compareFiles(ctx context.Context, t session.CompareFiles) (_ session.Outcome, err error) {
	compared := &events.FilesCompared{Revision: t.ForVerdict}
	if t.Save {
		if compared.Checkpoint, _, err = env.workspace.Checkpoint(ctx); err != nil {
			return nil, fmt.Errorf("checkpoint: %w", err)
		}
	}
	found, err := env.survey(ctx, t.Yardstick)
	var summary *events.Comparison
	if err == nil {
		summary, err = found.summary(t.ForVerdict != 0)
	}
	if err != nil { // the turn is no worse for it
		summary = &events.Comparison{Unknown: session.ErrorText(err)}
	}
	compared.Comparison = *summary
	return session.Facts{compared}, nil
}
