package tools

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/internal/util/clock"
)

const (
	// maxCommandBytes is the most that Linux takes in one argument.
	maxCommandBytes = 128<<10 - 1
	// commandsPerCore gives the default of max_commands.
	commandsPerCore = 8

	// The pause between two tries to start a command doubles from firstStartPause to longestStartPause.
	firstStartPause   = 20 * time.Millisecond
	longestStartPause = 5 * time.Second
	// maxLostJails ends the tries, since a jail that always dies may be no matter of time.
	maxLostJails = 10
)

func checkScript(script string) error {
	switch {
	case strings.TrimSpace(script) == "":
		return errors.New("command is required")
	case len(script) > maxCommandBytes:
		return fmt.Errorf("command has %d bytes and the limit is %d; put it in a file", len(script), maxCommandBytes)
	case strings.ContainsRune(script, 0):
		return errors.New("command holds a NUL character")
	}
	return nil
}

// startShell waits for a turn and starts a script, which lasts no longer than life. The waiting
// ends with call. The caller must call endTurn, at the latest when the script has ended.
func (r *Runner) startShell(call, life context.Context, script string, timeout time.Duration, output *capture) (_ *sandbox.Process, endTurn func(), err error) {
	if err := checkScript(script); err != nil {
		return nil, nil, err
	}
	if endTurn, err = r.box.turns.Take(call); err != nil {
		return nil, nil, fmt.Errorf("not started: %w", err)
	}
	r.beforeCommand(call)
	command := r.command()
	command.Argv, command.Stdout, command.Stderr, command.Timeout = []string{"bash", "-c", "--", script}, output, output, timeout
	process, err := r.keepTrying(call, func() (*sandbox.Process, error) { return r.box.sandbox.Start(life, command) })
	if err != nil {
		endTurn()
	}
	return process, endTurn, err
}

// keepTrying outlasts the failures that pass. A start that failed has run nothing, so it is safe to repeat.
func (r *Runner) keepTrying(ctx context.Context, start func() (*sandbox.Process, error)) (*sandbox.Process, error) {
	for pause, lost := firstStartPause, 0; ; pause = min(2*pause, longestStartPause) {
		process, err := start()
		switch {
		case sandbox.IsLostJail(err) && lost < maxLostJails:
			lost++
		case !sandbox.IsShortage(err):
			return process, err
		}
		if pause == firstStartPause {
			r.box.logger.Warn("a command could not start, and is tried again", "session", r.session.ID, "error", err)
		}
		if clock.Sleep(ctx, pause) != nil {
			return nil, fmt.Errorf("not started: %w", errors.Join(context.Cause(ctx), err))
		}
	}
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

// killedCode is the exit code of a command that got SIGKILL.
const killedCode = 128 + 9

// These are the words in which shells, make and compilers say that a child got SIGKILL, or that a fork was refused.
var (
	tellsOfKill = regexp.MustCompile(`\bKilled\b|signal: killed|SIGKILL|[Ss]ignal 9\b`)
	tellsOfFork = regexp.MustCompile(`(?i)resource temporarily unavailable|(can.?t|cannot|unable to|failed to) (fork|(start|create) (new )?(native |OS )?thread)`)
)

// starved reports whether the kernel killed part of a command because the whole node was out of memory.
// The kernel says only that it killed something, so the command has to show signs of it.
func starved(result sandbox.Result, output *capture) bool {
	return result.Starved && !result.TimedOut && (result.ExitCode == killedCode || tellsOfKill.MatchString(output.glance()))
}

// limitNote names the limit that a command met, or is "".
func (r *Runner) limitNote(result sandbox.Result, output *capture) string {
	limits := r.box.sandbox.Limits()
	switch {
	case result.Excess != "":
		return result.Excess
	case starved(result, output):
		return fmt.Sprintf("killed: the node ran out of memory; this session may use up to %d MB (sandbox.memory_mb), but shares it with others", limits.MemoryMB)
	case result.ExitCode != 0 && tellsOfFork.MatchString(output.glance()):
		return fmt.Sprintf("this session's commands together may have %d processes and threads (sandbox.processes)", limits.Processes)
	}
	return ""
}
