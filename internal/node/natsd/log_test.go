package natsd

import (
	"log/slog"
	"strings"
	"testing"
)

func TestAnAbsentPeerIsWarnedOfOnceItIsLateAndThenSeldom(t *testing.T) {
	var out strings.Builder
	log := newServerLog(slog.New(slog.NewTextHandler(&out, nil)))
	for attempt := 1; attempt <= 150; attempt++ {
		log.Errorf("Error trying to connect to route (attempt %d): %v", attempt, "connection refused")
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "level=WARN") || !strings.Contains(lines[0], "attempt 10)") {
		t.Errorf("logged %d lines, the first being %s", len(lines), lines[0])
	}
}
