package session

import (
	"fmt"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// movedNote tells a fork that it no longer works in the workdir that its system prompt names. The
// prompt itself stays, since the provider's cache and the model's signed reasoning depend on it.
func (s *State) movedNote(w World) *events.MessageAdded {
	return s.userMessage(w, events.OriginRuntime, movedText(s.MovedFrom))
}

func movedText(workdir string) string {
	return fmt.Sprintf("%s This session was forked. Its workspace is no longer %q, but a copy of that, where commands now start.", excerpt.Marker, workdir)
}
