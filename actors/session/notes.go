package session

import (
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// maxNote bounds a tool's note, as the journal keeps it.
const maxNote = 32_000

// withNewNotes adds to notes those of a tool that the model neither sees nor is about to
// be told. A note is known by its first line. So a folder's instructions are given once,
// and again after a fold has taken them out of view.
func (s *State) withNewNotes(notes, offered []string) []string {
	for _, note := range offered {
		note = excerpt.Marker + " " + excerpt.Ends(note, maxNote, "")
		heading, _, _ := strings.Cut(note, "\n")
		holds := func(text string) bool { return strings.Contains(text, heading) }
		shows := func(m events.Message) bool { return m.Origin == events.OriginRuntime && holds(m.Text()) }
		if !slices.ContainsFunc(notes, holds) && !slices.ContainsFunc(s.Turn.Notes, holds) && !slices.ContainsFunc(s.History.Messages, shows) {
			notes = append(notes, note)
		}
	}
	return notes
}
