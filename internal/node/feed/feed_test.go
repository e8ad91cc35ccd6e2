package feed_test

import (
	"context"
	"maps"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/util/must"
)

func TestDeltasAreBuiltOnlyForWatchedSessions(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	n := l.Node
	id := must.Get(n.Sessions.Create(t.Context(), request.Target{}, client.NewSession{})).ID
	ctx, leave := context.WithCancel(t.Context())
	must.Get(n.Feeds.Follow(ctx, client.Stream{Session: id}))
	if n.Feeds.Live.Watched(id) {
		t.Error("a reader of events counts as a watcher")
	}
	must.Get(n.Feeds.Follow(ctx, client.Stream{Session: id, Live: true}))
	if !n.Feeds.Live.Watched(id) || n.Feeds.Live.Watched(events.NewSessionID()) {
		t.Error("the wrong session is watched")
	}
	leave()
	must.Eventually(t, "the watcher to be forgotten", func() bool { return !n.Feeds.Live.Watched(id) })
}

func TestAFeedOfAllSessionsResumesAndOutlastsAStalledReader(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	ctx, n := l.Ctx, l.Node
	l.Pursue("before the feed")
	stalled := must.Get(n.Feeds.Follow(ctx, client.Stream{From: client.FromNow}))
	want := map[string]uint64{}
	for range 30 {
		id := l.Pursue("easy")
		want[id] = must.Get(n.Sessions.Get(ctx, id)).Seq
	}
	seen := map[string]uint64{}
	for feed, count := stalled, 1; !maps.Equal(seen, want); count++ {
		update := <-feed.Updates
		e := must.Get(journal.Record{Data: update.JSON}.Event())
		if seen[e.SessionID]++; e.Seq != seen[e.SessionID] || e.Seq > want[e.SessionID] {
			t.Fatalf("got event %d of %s, want %d of %d", e.Seq, e.SessionID, seen[e.SessionID], want[e.SessionID])
		}
		if count == 200 {
			feed = must.Get(n.Feeds.Follow(ctx, client.Stream{From: update.Cursor}))
		}
	}
}
