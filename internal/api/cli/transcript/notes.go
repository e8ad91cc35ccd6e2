package transcript

import (
	"time"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

// failureLines is how much of a failure's output is shown.
const failureLines = 8

type marker struct {
	style  term.Style
	symbol string
}

var markers = map[events.NoteKind]marker{
	events.NoteInfo:       {term.Dim, "·"},
	events.NoteGoal:       {term.Blue, "◆"},
	events.NoteCheck:      {term.Blue, "◇"},
	events.NoteSuccess:    {term.Green, "✓"},
	events.NoteFailure:    {term.Red, "✗"},
	events.NoteWarning:    {term.Yellow, "!"},
	events.NotePause:      {term.Yellow, "‖"},
	events.NoteRetry:      {term.Yellow, "↻"},
	events.NoteWait:       {term.Yellow, "…"},
	events.NoteQuestion:   {term.Yellow, "?"},
	events.NoteInput:      {term.Blue, "›"},
	events.NoteCompaction: {term.Magenta, "⇣"},
}

// eventNote lays out a note for a terminal. The words are the event's own.
func (t *Transcript) eventNote(n events.Note) {
	if n.Minor {
		return
	}
	m := markers[n.Kind]
	t.note(m.style, m.symbol, term.Line(n.Title), Until(n.Detail, n.Until))
	if n.Call != nil {
		t.quote(indent, term.Plain, []string{term.CleanJSON(n.Call.Arguments)})
	}
	if n.Kind == events.NoteFailure {
		t.tail(indent, n.Output, failureLines)
	}
}

// Until adds the time at which something ends to its description, if there is such a time.
func Until(detail string, end time.Time) string {
	if end.IsZero() {
		return detail
	}
	return detail + " · until " + term.Time(end)
}
