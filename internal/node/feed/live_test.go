package feed_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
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
