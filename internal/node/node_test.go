package node

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/config"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
	"harness-node/providers"
	"harness-node/providers/scripted"
)

var testOptions = Options{Providers: map[string]providers.Provider{"scripted": scripted.Model{
	Script: func(r *providers.Request) []events.Part {
		if strings.Contains(r.Messages[0].Text(), "impossible") {
			return []events.Part{events.TextPart("BLOCKED: it cannot be done")}
		}
		return []events.Part{events.TextPart("MET: it is done")}
	},
}}}

func testConfig(t *testing.T) config.Config {
	c := config.Default()
	c.SessionDir, c.JournalSync, c.Model = t.TempDir(), config.SyncInterval, "scripted/any"
	return c
}

func start(t *testing.T, c config.Config) *Node {
	n := must.Get(Start(t.Context(), c, testOptions))
	t.Cleanup(n.Close)
	return n
}

func pursue(ctx context.Context, n *Node, key, condition string) client.Submitted {
	submitted := must.Get(n.Sessions.Submit(ctx, request.Target{Key: key}, client.Submission{Goal: events.Goal{Condition: condition}}))
	must.Get(n.Sessions.Wait(ctx, submitted.SessionID, client.UntilGoalDone, time.Minute))
	return submitted
}

func TestASubmissionThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	c, id := testConfig(t), events.SessionIDFor("k")
	first := start(t, c)
	must.Get(first.Sessions.Send(t.Context(), request.Target{ID: id}, session.Create{Setup: events.SessionCreated{Model: c.Model}}))
	first.Close()

	n := start(t, c)
	if got := pursue(t.Context(), n, "k", "easy"); got != (client.Submitted{SessionID: id, Created: true}) || !must.Get(n.Sessions.Get(t.Context(), id)).Goal.Achieved {
		t.Errorf("got %+v", got)
	}
	if n.id == first.id || n.id.Name() != first.id.Name() {
		t.Errorf("node %s came back as %s", first.id, n.id)
	}
}

func TestWithoutAKeyANodeStartsAndSaysWhatToSet(t *testing.T) {
	c := testConfig(t)
	for _, variable := range start(t, testConfig(t)).Models.Registry.KeyVariables() {
		t.Setenv(variable, "")
	}
	for _, c.Model = range []string{"", "anthropic/any"} {
		n := start(t, c)
		if _, err := n.Sessions.Create(t.Context(), request.Target{}, client.NewSession{}); !refusal.Is(err, refusal.Invalid) || !strings.Contains(err.Error(), "ANTHROPIC_API_KEY") {
			t.Errorf("model %q: got %v", c.Model, err)
		}
		n.Close()
	}
}

func TestAMisspeltModelOrABusyStoreStopsTheStart(t *testing.T) {
	t.Parallel()
	c := testConfig(t)
	c.FallbackModels = []string{"antropic/any"}
	if _, err := Start(t.Context(), c, testOptions); err == nil || !strings.Contains(err.Error(), "fallback_models: ") {
		t.Errorf("got %v", err)
	}
	c.FallbackModels = nil
	start(t, c)
	if _, err := Start(t.Context(), c, testOptions); err == nil || !strings.Contains(err.Error(), c.SessionDir) {
		t.Errorf("a second node on one store: %v", err)
	}
}

func TestALostIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	c := testConfig(t)
	n := start(t, c)
	id := pursue(t.Context(), n, "", "easy").SessionID
	if err := cmp.Or(n.Drain(t.Context()), n.store.DeleteEntry(t.Context(), id)); err != nil {
		t.Fatal(err)
	}
	n.Close()
	n = start(t, c)
	must.Eventually(t, "the entry", func() bool { return must.Get(n.Sessions.Stats(t.Context())).ByStatus[events.StatusAchieved] == 1 })
}

func TestRetentionSparesRecentAndPausedSessions(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	old, paused := pursue(ctx, n, "", "easy").SessionID, pursue(ctx, n, "", "impossible").SessionID
	cutoff := time.Now()
	recent := pursue(ctx, n, "", "easy").SessionID
	must.Eventually(t, "the sessions to leave memory", func() bool { return n.supervisor.Held() == 0 })
	if err := n.upkeep.Expire(ctx, cutoff); err != nil {
		t.Fatal(err)
	}
	for id, wantGone := range map[string]bool{old: true, paused: false, recent: false} {
		if session, err := n.Sessions.Get(ctx, id); refusal.Is(err, refusal.NotFound) != wantGone {
			t.Errorf("%s: %v, want gone: %v", session.Status(), err, wantGone)
		}
	}
}

func TestDeltasAreBuiltOnlyForWatchedSessions(t *testing.T) {
	t.Parallel()
	n := start(t, testConfig(t))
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
	ctx, n := t.Context(), start(t, testConfig(t))
	pursue(ctx, n, "", "before the feed")
	stalled := must.Get(n.Feeds.Follow(ctx, client.Stream{From: client.FromNow}))
	want := map[string]uint64{}
	for range 30 {
		id := pursue(ctx, n, "", "easy").SessionID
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

func TestAListByStatusIsNeverBehindItsOwnNode(t *testing.T) {
	t.Parallel()
	n := start(t, testConfig(t))
	id := pursue(t.Context(), n, "", "easy").SessionID
	if page := must.Get(n.Sessions.List(t.Context(), client.Filter{Statuses: []events.Status{events.StatusAchieved}}, "")); len(page.Items) != 1 || page.Items[0].ID != id {
		t.Errorf("got %+v", page.Items)
	}
	if stats := must.Get(n.Sessions.Stats(t.Context())); stats.Sessions != 1 || stats.ByStatus[events.StatusAchieved] != 1 {
		t.Errorf("got %+v", stats)
	}
}
