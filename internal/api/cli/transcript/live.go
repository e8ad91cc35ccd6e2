package transcript

import (
	"strings"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

// liveText prints a reply as it streams. Deltas travel apart from events, so one may be missed.
// When the stored message arrives, whatever the deltas did not show is printed from it.
type liveText struct {
	out *term.Output
	// attempt is the model call under way, and shown what was printed of it.
	attempt string
	shown   strings.Builder
	// skipped are the attempts that began while another was under way. Their deltas are not shown.
	skipped map[string]bool
	// column is the width of the line that is open.
	column int
}

func (l *liveText) add(d events.Delta) {
	if d.Attempt == l.attempt && !d.Continues { // a stream that has reconnected starts the reply over
		d.Text = strings.TrimPrefix(d.Text, l.shown.String())
	}
	switch {
	case l.skipped[d.Attempt] || d.Text == "":
	case d.Attempt == l.attempt, l.attempt == "":
		l.attempt = d.Attempt
		l.extend(d.Text)
	default: // the end of the attempt under way was missed
		l.skipped[d.Attempt] = true
	}
}

// finish prints whatever part of the stored text has not been shown, and leaves its last line open.
func (l *liveText) finish(text string) {
	rest, continues := strings.CutPrefix(text, l.shown.String())
	if !continues {
		l.endLine()
	}
	l.extend(rest)
	l.closeAttempt()
}

// extend adds to the reply, which a blank line sets apart from what came before.
func (l *liveText) extend(text string) {
	if l.shown.Len() == 0 && text != "" {
		l.print("\n")
	}
	l.shown.WriteString(text)
	l.print(text)
}

// closeAttempt closes the attempt under way.
func (l *liveText) closeAttempt() {
	l.attempt = ""
	l.shown.Reset()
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
