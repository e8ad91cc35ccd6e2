package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/tool"
)

const (
	maxOutputBytes = 16 << 20
	checkTries     = 3

	defaultTimeout = 10 * time.Minute
	checkTimeout   = time.Hour
	// maxTimeout is also how long a background job may run, unless it asks for less.
	maxTimeout = 24 * time.Hour
)

var errDraining = errors.New("the node began to stop while the command waited its turn; run it again")

type bashArguments struct {
	Command    string  `json:"command"`
	Timeout    float64 `json:"timeout_s,omitzero"`
	Background bool    `json:"background,omitzero"`
}

func (r *running) bash(ctx context.Context, args bashArguments) (tool.Result, error) {
	defer r.touchWords(args.Command)
	if args.Timeout < 0 || args.Timeout > maxTimeout.Seconds() {
		return refuse("timeout_s must be between 0 and %.0f seconds", maxTimeout.Seconds())
	}
	timeout := time.Duration(args.Timeout * float64(time.Second))
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer context.AfterFunc(r.box.draining, func() { giveUp(errDraining) })()
	if args.Background {
		return r.startJob(waiting, args.Command, cmp.Or(timeout, maxTimeout))
	}
	timeout = cmp.Or(timeout, defaultTimeout)
	run, err := r.runShell(waiting, ctx, args.Command, timeout)
	if err != nil {
		return tool.Result{}, err
	}
	result := r.resultOf(run)
	if !result.IsError && run.size == 0 {
		result.Text = strings.TrimSpace(withNote("", run.ending) + "\n" + result.Text)
	}
	if run.Leftovers && run.err == nil {
		result.Text = withNote(result.Text, "processes left running were killed; set background to keep one")
	}
	return result, nil
}

// Check runs a goal's check. The error means that it could not be started, or that ctx ended.
// A check that failed only because the node was out of memory says nothing of the work, and is run again.
func (r *Runner) Check(ctx context.Context, command string) (output tool.Result, passed bool, err error) {
	run, err := r.runShell(ctx, ctx, command, checkTimeout)
	for try := 1; try < checkTries && err == nil && run.ExitCode != 0 && starved(run.Result, run.output); try++ {
		run.output.discard()
		run, err = r.runShell(ctx, ctx, command, checkTimeout)
	}
	if err != nil {
		return output, false, err
	}
	output = r.MaskResult(ctx, r.resultOf(run))
	return output, !output.IsError, run.err
}

// shellRun is a command that has ended.
type shellRun struct {
	sandbox.Result
	err    error
	ending string
	output *capture
	size   int64
}

// runShell's error means that the script was not started.
func (r *Runner) runShell(call, life context.Context, script string, timeout time.Duration) (shellRun, error) {
	output := newCapture(r.session.Private, maxOutputBytes)
	process, endTurn, err := r.startShell(call, life, script, timeout, output)
	if err != nil {
		return shellRun{}, err
	}
	defer endTurn()
	result, err := process.Wait()
	return shellRun{result, err, ending(result, err, timeout), output, output.size()}, nil
}

// resultOf gives the output and, behind it, what went wrong. A long output stays on disk.
func (r *Runner) resultOf(run shellRun) tool.Result {
	result := tool.Result{IsError: run.err != nil || run.ExitCode != 0}
	failure, notes := "", []string{r.limitNote(run.Result, run.output), run.GitNote}
	if result.IsError {
		failure = run.output.glance()
		notes = slices.Concat([]string{r.view().Explain(failure), run.ending}, notes)
	}
	if run.size > maxHeldBytes {
		result.Long = run.output.take
	} else {
		result.Text = run.output.take()
	}
	for _, note := range append(notes, r.box.sandbox.NetworkNotes(r.session.Private, failure)...) {
		if note != "" {
			result.Text = withNote(result.Text, note)
		}
	}
	return result
}

// withNetworkNotes names the hosts that commands were refused since the last result.
func (r *Runner) withNetworkNotes(result tool.Result) tool.Result {
	failure := ""
	if result.IsError {
		failure = result.Text
	}
	for _, note := range r.box.sandbox.NetworkNotes(r.session.Private, failure) {
		result.Text = withNote(result.Text, note)
	}
	return result
}

func withNote(text, note string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + note + "]"
}
