package goal

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// maxReason bounds a verdict's reason, which is restated after every fold.
const maxReason = 1000

var verdictWords = map[events.Verdict]string{
	events.VerdictMet:     "MET",
	events.VerdictNotMet:  "NOT MET",
	events.VerdictBlocked: "BLOCKED",
}

// verdictLine has a verdict at the start of the line, in any markup, or in capitals at the
// start of a sentence. Its groups are the verdict in each of the two places, and the reason.
var verdictLine = sync.OnceValue(func() *regexp.Regexp {
	const (
		markup = "[\\s*_#`\\[\\]✅❌⛔🚫]*"
		label  = `(?i:(?:(?:final|overall|my) )?(?:verdict|answer|conclusion|result|decision|judge?ment|status)(?: is)?` + markup + `[:-]?)?`
		word   = `(NOT[ _-]MET|MET|BLOCKED)`
	)
	return regexp.MustCompile(`^(?:` + markup + label + markup + `(?i:` + word + `)|[^"“` + "`" + `]*?[.!] ` + markup + label + markup + word + `)` +
		markup + `(?:$|[:.,;–—]|-+\s|because\b|(\(.*))(.*)`)
})

// ParseVerdict reads the evaluator's answer to a question. Reasoning may come before the
// verdict, but an answer that gives two different ones gives none.
//
// An evaluator may repeat what a tool printed. So what it sets off as a quotation is no
// verdict, and neither is anything after its first words that the question had quoted.
func ParseVerdict(answer, question string) (events.Verdict, string, error) {
	if _, rest, thought := strings.Cut(answer, "</think>"); thought && strings.HasPrefix(strings.TrimSpace(answer), "<think>") {
		answer = rest
	}
	lines := strings.Split(unfence(answer), "\n")
	var verdict events.Verdict
	var reason string
	fenced := false
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "```") {
			fenced = !fenced
		}
		found, rest, opens := cutVerdict(trimmed)
		switch quoted := fenced || strings.HasPrefix(line, "    ") || strings.IndexAny(trimmed, "|>") == 0; {
		case found == "" || quoted || (i > 0 || !opens) && echoes(question, found, rest):
		case verdict == "":
			after, before := strings.Join(lines[i+1:], "\n"), strings.Join(lines[:i], "\n")
			verdict, reason = found, cmp.Or(strings.TrimSpace(rest+"\n"+after), strings.TrimSpace(before))
			if !opens {
				reason = cmp.Or(reason, trimmed)
			}
		case found != verdict:
			return "", "", errors.New("the answer gives two verdicts")
		}
	}
	if reason == "" {
		return "", "", fmt.Errorf("the answer is not MET:, NOT MET: or BLOCKED: with a reason: %q", excerpt.Head(answer, 200))
	}
	return verdict, excerpt.Head(reason, maxReason), nil
}

// unfence takes off a code fence that goes around the whole answer.
func unfence(answer string) string {
	answer = strings.TrimSpace(answer)
	if _, body, _ := strings.Cut(answer, "\n"); strings.HasPrefix(answer, "```") && strings.Count(answer, "```") == 2 && strings.HasSuffix(body, "```") {
		return strings.TrimSpace(strings.TrimSuffix(body, "```"))
	}
	return answer
}

// cutVerdict finds a line's verdict, and says whether it opens the line.
func cutVerdict(line string) (verdict events.Verdict, reason string, opens bool) {
	match := verdictLine().FindStringSubmatch(line)
	if match == nil {
		return "", "", false
	}
	switch word := strings.ToUpper(match[1] + match[2]); word {
	case "MET":
		verdict = events.VerdictMet
	case "BLOCKED":
		verdict = events.VerdictBlocked
	default:
		verdict = events.VerdictNotMet
	}
	return verdict, strings.Trim(match[3]+match[4], " \t*_"), match[1] != ""
}

// echoes reports whether a quoted line of the question gives this verdict with this reason.
func echoes(question string, verdict events.Verdict, reason string) bool {
	for line := range strings.Lines(question) {
		quoted, ok := strings.CutPrefix(strings.TrimSpace(line), "| ")
		if !ok {
			continue
		}
		if found, rest, _ := cutVerdict(quoted); found == verdict && rest == reason {
			return true
		}
		if _, rest, named := strings.Cut(quoted, verdictWords[verdict]); named && reason != "" && strings.Contains(rest, strings.TrimRight(reason, "`\"'.")) {
			return true
		}
	}
	return false
}
