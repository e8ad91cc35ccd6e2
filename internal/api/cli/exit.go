package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// exitCode is how the process ends. As an error, it ends a command without a message.
type exitCode int

// The exit codes, which docs/cli.md lists.
const (
	exitOK          exitCode = 0
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitUnfinished  exitCode = 3
	exitAttention   exitCode = 4
	exitNotFound    exitCode = 5
	exitConflict    exitCode = 6
	exitUnreachable exitCode = 7
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// codedError is an error that has chosen its exit code.
type codedError struct {
	error
	code exitCode
}

func (e codedError) Unwrap() []error { return []error{e.code, e.error} }

func failf(code exitCode, format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), code}
}

func usagef(format string, args ...any) error { return failf(exitUsage, format, args...) }

func exitCodeOf(err error) exitCode {
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	// A node in this process refuses to start on a configuration that only it can judge.
	if refusal.Is(err, refusal.Invalid) {
		return exitUsage
	}
	switch client.StatusOf(err) {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return exitUsage
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusConflict:
		return exitConflict
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return exitUnreachable
	}
	return exitFailed
}

// goalOutcome is nil only if the goal has been achieved.
func goalOutcome(goal *events.GoalStatus) error {
	if goal != nil && goal.Achieved {
		return nil
	}
	return exitUnfinished
}

// turnOutcome is nil only if the session's last turn completed, and left no goal unfinished.
func turnOutcome(s events.Session) error {
	switch {
	case s.LastTurn == nil || s.LastTurn.Outcome != events.OutcomeCompleted:
		return exitUnfinished
	case s.Goal != nil:
		return goalOutcome(s.Goal)
	}
	return nil
}
