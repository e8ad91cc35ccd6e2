package feed_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

// watch follows a session, and returns a function that waits for its next delta.
func watch(l *nodetest.Lab, id string) (next func() events.Delta, leave func()) {
	pull, leave := iter.Pull2(l.Follow(l.Ctx, client.Stream{Session: id, Live: true}))
	l.Cleanup(leave)
	return func() events.Delta {
		for {
			if update, err, _ := pull(); must.Get(update, err).Delta != nil {
				return *update.Delta
			}
		}
	}, leave
}

func TestEveryWatcherGetsAReplyFromItsStartAndOnce(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	id := l.NewSession()
	must.Get(l.Prompt(l.Ctx, id, client.Text("HANG")))
	hear := func(who string, next func() events.Delta) {
		var text strings.Builder
		for text.Len() < len("thinking") {
			text.WriteString(next().Text)
		}
		if text.String() != "thinking" {
			t.Errorf("%s got %q", who, text.String())
		}
	}
	first, leave := watch(l, id)
	hear("the first watcher", first)
	leave()
	var watchers []func() events.Delta
	for i := range 3 {
		next, _ := watch(l, id)
		hear(fmt.Sprint("late watcher ", i), next)
		watchers = append(watchers, next)
	}
	l.OK(l.Abort(l.Ctx, id))
	for i, next := range watchers {
		if delta := next(); !delta.Withdrawn {
			t.Errorf("watcher %d got the replay of another: %+v", i, delta)
		}
	}
}

func TestAReplyNeverOvertakesTheEventsBeforeIt(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	id := l.NewSession()
	// The reader stalls during these turns, so events and deltas both wait for it.
	stalled := must.Get(l.Node.Feeds.Follow(l.Ctx, client.Stream{Session: id, Live: true}))
	const turns = 30
	for range turns {
		must.Get(l.Prompt(l.Ctx, id, client.Text("hello")))
		must.Get(l.Wait(l.Ctx, id, client.UntilIdle))
	}
	prompts, replies := 0, map[string]bool{}
	for update := range stalled.Updates {
		if !update.IsDelta() {
			added, ok := must.Get(journal.Record{Data: update.JSON}.Event()).Body.(*events.MessageAdded)
			if ok && added.Input != 0 {
				prompts++
			}
			continue
		}
		var delta events.Delta
		l.OK(json.Unmarshal(update.JSON, &delta))
		if replies[delta.Attempt] = true; len(replies) > prompts {
			t.Fatalf("reply %d came after %d prompts", len(replies), prompts)
		}
		if len(replies) == turns {
			return
		}
	}
	t.Fatalf("got %d of %d replies", len(replies), turns)
}
