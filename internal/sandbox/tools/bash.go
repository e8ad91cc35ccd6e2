package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/tool"
)

const (
	maxOutputBytes = 16 << 20
	// maxCommandBytes is the most that Linux takes in one argument.
	maxCommandBytes = 128<<10 - 1

	defaultTimeout = 10 * time.Minute
	checkTimeout   = time.Hour
	// maxTimeout is also how long a background job may run, unless it asks for less.
	maxTimeout = 24 * time.Hour
)

type bashArguments struct {
	Command    string  `json:"command"`
	Timeout    float64 `json:"timeout_s,omitzero"`
	Background bool    `json:"background,omitzero"`
}

func (r *Runner) bash(ctx context.Context, args bashArguments) (tool.Result, error) {
	if args.Timeout < 0 || args.Timeout > maxTimeout.Seconds() {
		return refuse("timeout_s must be between 0 and %.0f seconds", maxTimeout.Seconds())
	}
	timeout := time.Duration(args.Timeout * float64(time.Second))
	if args.Background {
		return r.startJob(ctx, args.Command, cmp.Or(timeout, maxTimeout))
	}
	timeout = cmp.Or(timeout, defaultTimeout)
	output := &capture{limit: maxOutputBytes}
	process, err := r.startShell(ctx, args.Command, timeout, output)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := process.Wait()
	text, failed := output.take(), err != nil || result.ExitCode != 0
	if failed || text == "" {
		text = withNote(r.explained(text), ending(result, err, timeout))
	}
	if result.Disabled != "" {
		text = withNote(text, result.Disabled)
	}
	if result.Leftovers && err == nil {
		text = withNote(text, "processes left running were killed; set background to keep one")
	}
	return r.withNetworkNotes(tool.Result{Text: text, IsError: failed}), nil
}

// Check runs a goal's check. The error means that it could not be started, or that ctx ended.
func (r *Runner) Check(ctx context.Context, command string) (output string, passed bool, err error) {
	printed := &capture{limit: maxOutputBytes}
	process, err := r.startShell(ctx, command, checkTimeout, printed)
	if err != nil {
		return "", false, err
	}
	result, err := process.Wait()
	if err != nil || result.ExitCode != 0 {
		failure := tool.Result{Text: withNote(r.explained(printed.take()), ending(result, err, checkTimeout)), IsError: true}
		return r.Mask(ctx, r.withNetworkNotes(failure).Text), false, err
	}
	return r.Mask(ctx, printed.take()), true, nil
}

func (r *Runner) startShell(ctx context.Context, script string, timeout time.Duration, output *capture) (*sandbox.Process, error) {
	switch {
	case strings.TrimSpace(script) == "":
		return nil, errors.New("command is required")
	case len(script) > maxCommandBytes:
		return nil, fmt.Errorf("command has %d bytes and the limit is %d; put it in a file", len(script), maxCommandBytes)
	case strings.ContainsRune(script, 0):
		return nil, errors.New("command holds a NUL character")
	}
	r.beforeCommand(ctx)
	command := r.command()
	command.Argv, command.Stdout, command.Stderr, command.Timeout = []string{"bash", "-c", "--", script}, output, output, timeout
	return r.box.sandbox.Start(ctx, command)
}

// ending says how a command ended. It holds no duration, so that equal runs give equal results.
func ending(result sandbox.Result, err error, timeout time.Duration) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "stopped"
	case err != nil:
		return "stopped: " + err.Error()
	case result.TimedOut:
		return fmt.Sprintf("timed out after %s", timeout)
	default:
		return fmt.Sprintf("exit code %d", result.ExitCode)
	}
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
