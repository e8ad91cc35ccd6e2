package session

import (
	"strings"
	"testing"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers"
)

// A turn that ends in an error forgets the window that an overflow taught, but the refusal stays on record.
func TestAnOldRefusalDoesNotCondemnARequestThatMayFit(t *testing.T) {
	s := &State{Turn: new(Turn)}
	s.History.Add(events.UserMessage("Go."), true)
	s.History.Add(events.UserMessage(strings.Repeat("word", 15_000)), true)
	s.History.Refused = true
	w := World{Settings: events.Settings{ContextWindowTokens: 48_000, CompactionThreshold: 0.3}, Info: func(string) providers.Info { return providers.Info{} }}
	if action := s.makeRoom(w, compaction.Size{}); action != nil {
		t.Errorf("got %+v, want the request to be tried", action)
	}
}
