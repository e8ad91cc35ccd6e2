package natsd

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"sync/atomic"
)

// writeFailure is how the server says that its store has stopped. It has no other way to tell its host.
var writeFailure = regexp.MustCompile(`(?i)critical write error|will be disabled|no space left`)

// serverLog passes a server's log to slog, and picks out the lines that call for action.
type serverLog struct {
	logger      *slog.Logger
	fatal       chan string
	writeFailed chan struct{}
	// broken stays set from the first failed write.
	broken atomic.Bool
	// ending quiets the complaints of a server that is being shut down.
	ending atomic.Bool
}

func newServerLog(logger *slog.Logger) *serverLog {
	return &serverLog{logger: logger.With("component", "nats"), fatal: make(chan string, 1), writeFailed: make(chan struct{})}
}

// Noticef is for the server's banner and routine, which are not the node's news.
func (l *serverLog) Noticef(format string, v ...any) { l.log(slog.LevelDebug, format, v) }

// Debugf and Tracef log nothing: their lines may hold messages, and so prompts.
func (l *serverLog) Debugf(string, ...any) {}
func (l *serverLog) Tracef(string, ...any) {}

func (l *serverLog) Warnf(format string, v ...any) { l.log(slog.LevelWarn, format, v) }

func (l *serverLog) Errorf(format string, v ...any) {
	if line := l.log(errorLevel(fmt.Sprintf(format, v...)), format, v); writeFailure.MatchString(line) {
		l.failWrites()
	}
}

func (l *serverLog) failWrites() {
	if !l.broken.Swap(true) {
		close(l.writeFailed)
	}
}

// absentPeer is said every second while a peer is down, or has yet to start.
var absentPeer = regexp.MustCompile(`^Error trying to connect to route \(attempt (\d+)\)`)

// errorLevel gives a peer ten seconds to come up, and then warns of it about every two minutes.
func errorLevel(line string) slog.Level {
	const firstWarning, warnEvery = 10, 120
	match := absentPeer.FindStringSubmatch(line)
	if match == nil {
		return slog.LevelError
	}
	if attempt, _ := strconv.Atoi(match[1]); attempt%warnEvery == firstWarning {
		return slog.LevelWarn
	}
	return slog.LevelDebug
}

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- l.log(slog.LevelError, format, v):
	default:
	}
}

// routine matches warnings that an operator need not act on. The passwords are derived, and
// in no file. The others come of the node's own checks of health, which it reports itself.
var routine = regexp.MustCompile(`^Plaintext passwords|^Waiting for routing|^JetStream has not established contact with a meta leader|` +
	`^JetStream .*is not current|^JetStream is still recovering|in health check|Health check OK`)

func (l *serverLog) log(level slog.Level, format string, v []any) string {
	line := fmt.Sprintf(format, v...)
	if l.ending.Load() || l.broken.Load() || routine.MatchString(line) {
		level = slog.LevelDebug
	}
	l.logger.Log(context.Background(), level, line)
	return line
}
