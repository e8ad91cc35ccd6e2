package edit

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"harness-node/internal/util/excerpt"
)

// maxShownChars bounds the lines that an error shows.
const maxShownChars = 3000

// notFound shows the lines that are most like old, so that the model need not read the file again.
func notFound(text, old string) error {
	if len(text) <= maxSearchBytes {
		if first, ok := nearestLine(text, old); ok {
			return fmt.Errorf("old was not found. %s", showLines(text, first, old))
		}
	}
	return errors.New("old was not found; read the file, and copy it exactly")
}

// nearestLine finds the start of the run of lines, as long as old, that has most of its words
// and fewest others. It reports false if no line has any.
func nearestLine(text, old string) (first int, ok bool) {
	wanted := map[string]bool{}
	for _, word := range wordsOf(old) {
		wanted[word] = true
	}
	var scores []int
	height, sum, best := heightOf(old), 0, 0
	for line := range strings.Lines(text) {
		shared, other, seen := 0, 0, map[string]bool{}
		for _, word := range wordsOf(line) {
			if wanted[word] && !seen[word] {
				shared, seen[word] = shared+len(word), true
			} else {
				other += len(word)
			}
		}
		scores = append(scores, 100*shared*shared/max(1, shared+other))
		if sum += scores[len(scores)-1]; len(scores) > height {
			sum -= scores[len(scores)-1-height]
		}
		if sum > best {
			first, best = max(0, len(scores)-height), sum
		}
	}
	return first, best > 0
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func heightOf(old string) int { return strings.Count(strings.TrimSuffix(old, "\n"), "\n") + 1 }

// showLines gives as many lines as old has and one more on each side, with nothing
// added to them, so that they can be copied.
func showLines(text string, first int, old string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	start, end := max(0, first-1), min(len(lines), first+heightOf(old)+1)
	return fmt.Sprintf("The nearest lines are %d to %d:\n%s", start+1, end, excerpt.Head(strings.Join(lines[start:end], "\n"), maxShownChars))
}
