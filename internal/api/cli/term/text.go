// Package term writes for terminals: text that cannot control them, colours,
// tables and short forms of numbers.
package term

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// isControl reports whether r would act on a terminal, or reorder what it shows.
func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean spells out every control character but newline and tab. It looks at one
// character at a time, so a sequence that arrives in pieces is just as harmless.
func Clean(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case !isControl(r):
			b.WriteRune(r)
		case r <= unicode.MaxASCII:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// CleanJSON escapes the control characters that JSON allows in a string. The
// value stays the same.
func CleanJSON(data []byte) string {
	return Clean(strings.ReplaceAll(string(data), "\x7f", `\u007f`))
}

// Line is Clean for text that has to stay on one line.
func Line(s string) string { return Clean(strings.Join(strings.Fields(s), " ")) }

var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// OutputLines splits what a program printed into clean lines, without its colours.
func OutputLines(s string) []string {
	s = strings.TrimRight(colourCodes.ReplaceAllString(s, ""), " \t\r\n")
	if s == "" {
		return nil
	}
	return strings.Split(Clean(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", "    ").Replace(s)), "\n")
}

// The locale must not decide the width of the symbols that we draw with.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// Width is the number of columns that a clean line takes, colours aside.
func Width(s string) int { return cells.StringWidth(colourCodes.ReplaceAllString(s, "")) }

// Clip shortens a clean line to width columns.
func Clip(s string, width int) string { return cells.Truncate(s, max(width, 1), "…") }

// Pad fills a line with spaces up to width columns.
func Pad(s string, width int) string { return s + strings.Repeat(" ", max(width-Width(s), 0)) }

var bareWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// ShellCommand joins words into a command that a POSIX shell splits back into them.
func ShellCommand(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
