package cluster

import (
	"errors"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/actors/session"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
)

func TestAnOutageOfTheStoreIsStillOneWhenItIsForwarded(t *testing.T) {
	var got answer
	must.Do(json.Unmarshal(must.Get(json.Marshal(answer{}.with(fmt.Errorf("append: %w", journal.ErrUnavailable)))), &got))
	if err := got.err(); !errors.Is(err, journal.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestWhatADrainingNodeRefusesIsQueuedHereIfNoNodeHasRoom(t *testing.T) {
	r, draining := &router{self: a.ID, members: newMembers(nil, "", a.ID, nil)}, refusal.New(refusal.Unavailable, "draining")
	if next, _ := r.redirect(b.ID, session.Signal{}, draining); next != a.ID {
		t.Errorf("after another node's refusal it goes to %q", next)
	}
	if next, _ := r.redirect(a.ID, session.Signal{}, draining); next != "" {
		t.Errorf("after this node's own refusal it goes to %q", next)
	}
}
