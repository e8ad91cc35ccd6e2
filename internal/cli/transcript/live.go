package transcript

import (
	"strings"

	"harness-node/events"
	"harness-node/internal/cli/term"
)

// liveText prints a reply as it streams. Deltas may be missed or come late, so
// the stored message has the last word.
type liveText struct {
	out *term.Output
	// attempt is the model call under way, and shown what was printed of it.
	attempt string
	shown   strings.Builder
	// settled is the last attempt that was stored or withdrawn.
	settled string
	// column is the width of the line that is open.
	column int
}

// withdraw ends the attempt under way if d voids it, and reports whether any of it was shown.
func (l *liveText) withdraw(d events.Delta) bool {
	superseded := d.Attempt != l.attempt && d.Attempt != l.settled
	return (superseded || d.Withdrawn && d.Attempt == l.attempt) && l.settle() != ""
}

func (l *liveText) add(d events.Delta) {
	if d.Attempt != l.settled && !d.Withdrawn {
		l.attempt = d.Attempt
		l.extend(d.Text)
	}
}

// finish prints whatever part of the stored text has not been shown, and leaves its last line open.
func (l *liveText) finish(text string) {
	rest, continues := strings.CutPrefix(text, l.shown.String())
	if !continues {
		l.endLine()
	}
	l.extend(rest)
	l.settle()
}

// extend adds to the reply, which a blank line sets apart from what came before.
func (l *liveText) extend(text string) {
	if l.shown.Len() == 0 && text != "" {
		l.print("\n")
	}
	l.shown.WriteString(text)
	l.print(text)
}

// settle closes the attempt and returns what was shown of it.
func (l *liveText) settle() string {
	shown := l.shown.String()
	if l.attempt != "" {
		l.settled, l.attempt = l.attempt, ""
	}
	l.shown.Reset()
	return shown
}

// print indents the model's words, so that they never pass for a line of the runtime.
func (l *liveText) print(text string) {
	var b strings.Builder
	for line := range strings.Lines(term.Clean(strings.ReplaceAll(text, "\r", ""))) {
		if l.column == 0 && line != "\n" {
			line = indent + line
		}
		b.WriteString(line)
		if l.column += term.Width(line); strings.HasSuffix(line, "\n") {
			l.column = 0
		}
	}
	l.out.Printf("%s", b.String())
}

func (l *liveText) endLine() {
	if l.column > 0 {
		l.print("\n")
	}
}
