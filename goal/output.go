package goal

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const (
	// AlwaysShown is the size of an output that reaches the worker whole, in any window.
	AlwaysShown = 1000
	// maxFailureLine keeps one long line from taking the room of the others.
	maxFailureLine = 300
	// linesAfterFailure are kept too, since they most often say what went wrong.
	linesAfterFailure = 2
)

var (
	failureWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(FAIL(ED|URE)?|ERROR|FATAL|Traceback)\b|^\s*(not ok|panic:|E  |[✗✕✖×●])|\w(Error|Exception)\b|\berror(\[\w+\]| \w+)?:|\bpanicked\b`)
	})
	// weakerWords also turn up in the names of tests that pass.
	weakerWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(fail(ed|ure|ing)?|error|expected|assertion|undefined|not found|mismatch)\b|\.\w+:\d+:`)
	})
	passing = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(ok\b|(--- )?PASS|=== RUN|[✓✔])|\b(ok|PASSED)\s*(\[.*\])?$`)
	})
	// noise is what differs between two runs of one failure: durations, times, addresses, IDs and temporary names.
	noise = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\d[\d.]* ?(ns|µs|ms|s|secs?|seconds?)\b|\d+\.\d+|\d+:\d\d(:\d\d)?|0x[0-9a-f]+|[0-9a-f]{8,}|\d{4,}|/tmp/\S+|\(cached\)`)
	})
)

// failureLines lists the indexes of the lines that look like failures, the surest first.
func failureLines(lines []string) (found []int) {
	var weaker []int
	for i, line := range lines {
		switch line = line[:min(len(line), maxFailureLine)]; {
		case passing().MatchString(line):
		case failureWords().MatchString(line):
			found = append(found, i)
		case weakerWords().MatchString(line):
			weaker = append(weaker, i)
		}
	}
	return append(found, weaker...)
}

// Shorten cuts a check's output to about limit characters. It keeps the head, the tail,
// and as many as fit of the lines between them that look like failures.
func Shorten(output string, limit int) string {
	if len(output) <= limit && events.TextLen(output) <= limit {
		return strings.ToValidUTF8(output, "\uFFFD")
	}
	lines := strings.Split(output, "\n")
	kept := map[int]string{}
	// keep takes lines in the given order until they fill the room.
	keep := func(order func(yield func(int) bool), room, each int, cut func(string, int) string) (left int) {
		for i := range order {
			if _, done := kept[i]; done || i >= len(lines) {
				continue
			}
			line := cut(lines[i], each)
			size := events.TextLen(line) + len(`\n`)
			if _, follows := kept[i-1]; !follows && i > 0 {
				if _, precedes := kept[i+1]; !precedes {
					size += len(`[... 1000000 lines left out ...]\n`)
				}
			}
			if size > room {
				break
			}
			kept[i], room = line, room-size
		}
		return room
	}
	count := func(from, step int) func(func(int) bool) {
		return func(yield func(int) bool) {
			for i := from; i >= 0 && i < len(lines) && yield(i); i += step {
			}
		}
	}
	failures := failureLines(lines)
	var following []int
	for _, i := range failures[:min(len(failures), limit)] {
		for n := range linesAfterFailure {
			following = append(following, i+1+n)
		}
	}
	ends := func(line string, room int) string { return excerpt.Ends(line, room, "") }
	left := keep(count(0, 1), limit/5, limit/6, ends)
	left = keep(slices.Values(append(failures, following...)), left+limit*2/5, min(maxFailureLine, limit/5), excerpt.Head)
	keep(count(len(lines)-1, -1), left+limit*2/5, limit/3, ends)

	var out strings.Builder
	skipped := 0
	for i := range len(lines) + 1 {
		line, ok := kept[i]
		if !ok && i < len(lines) {
			skipped++
			continue
		}
		if skipped > 0 {
			fmt.Fprintf(&out, "[... %d lines left out ...]\n", skipped)
		}
		skipped = 0
		out.WriteString(line + "\n")
	}
	return strings.TrimRight(out.String(), "\n")
}

// quoteOutput is a check's output, quoted, in at most limit characters.
func quoteOutput(output string, limit int) string {
	for room := limit; ; room = room * 3 / 4 {
		if quoted := excerpt.Quote(Shorten(output, room)); events.TextLen(quoted) <= limit || room <= 0 {
			return quoted
		}
	}
}

// gist is one line that says how a check failed.
func gist(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	last := excerpt.Tail(lines[len(lines)-1], 200)
	if failures := failureLines(lines[:len(lines)-1]); len(failures) > 0 {
		return excerpt.Head(strings.TrimSpace(lines[failures[0]]), 200) + " ... " + last
	}
	if len(lines) > 1 {
		return excerpt.Tail(strings.TrimSpace(lines[len(lines)-2]), 200) + " ... " + last
	}
	return last
}

// FailurePrint is equal for two outputs that show the same failure, in whatever order their lines came.
func FailurePrint(output string) string {
	var sum uint64
	for line := range strings.Lines(output) {
		if strings.ContainsAny(line, "0123456789/(") {
			line = noise().ReplaceAllString(line, "")
		}
		sum += xxhash.Sum64String(strings.TrimSpace(line))
	}
	return fmt.Sprintf("%016x", sum)
}
