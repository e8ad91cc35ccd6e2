package goal

import (
	"strings"
	"testing"

	"harness-node/events"
)

func TestAShortenedOutputKeepsItsEndsAndItsFailures(t *testing.T) {
	passes := strings.Repeat("--- PASS: TestErrorHandling (0.00s)\n", 5000)
	for _, failure := range []string{
		"--- FAIL: TestSum (0.00s)", "FAILED test_a.py::test_sum", "not ok 7 - sum", "error[E0308]: mismatched types",
		"AssertionError: 4 != 5", "panic: boom", "  ✗ sum", "sum.go:12: got 4, want 5",
	} {
		output := "the head\n" + passes + failure + "\nits detail\n" + passes + "the tail"
		for _, limit := range []int{1000, 8000} {
			short := Shorten(Shorten(output, 8000), limit)
			if events.NewText(short).Len() > limit*11/10 || !strings.HasPrefix(short, "the head") || !strings.HasSuffix(short, "the tail") || !strings.Contains(short, failure+"\nits detail") {
				t.Errorf("for %q in %d characters, it kept %d:\n%.1200s", failure, limit, len(short), short)
			}
		}
	}
	if short := Shorten("start"+strings.Repeat("x", 1<<20)+"end", 2000); len(short) > 2000 || !strings.HasPrefix(short, "start") || !strings.HasSuffix(short, "end") {
		t.Errorf("one long line became %.300q", short)
	}
}

func TestTheSameFailureIsKnownThroughItsNoise(t *testing.T) {
	first := FailurePrint("FAIL a (0.01s) at 10:02:11 0xc0001 /tmp/x1\nFAIL b\n3 rows left")
	if first != FailurePrint("FAIL b\nFAIL a (1.52s) at 10:04:59 0xc0f2a /tmp/y2\n3 rows left") {
		t.Error("times and order made it another failure")
	}
	if first == FailurePrint("FAIL a (0.01s) at 10:02:11 0xc0001 /tmp/x1\nFAIL b\n2 rows left") {
		t.Error("a count that went down is the same failure")
	}
}
