package upkeep_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/upkeep"
	"harness-node/internal/refusal"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func TestALostIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	id := l.Pursue("easy")
	l.OK(l.Node.Drain(l.Ctx))
	l.OK(l.Node.Sessions.Store.DeleteEntry(l.Ctx, id))
	l.Restart()
	must.Eventually(t, "the entry", func() bool { return must.Get(l.Stats(l.Ctx)).ByStatus[events.StatusAchieved] == 1 })
}

func TestRetentionSparesRecentAndPausedSessions(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, func(r providertest.Request) providertest.Reply {
		if r.Purpose == string(events.PurposeEvaluation) && strings.Contains(r.Last().Text, "impossible") {
			return providertest.Reply{Text: "BLOCKED: it cannot be done"}
		}
		return nodetest.Obey(r)
	}).Start()
	ctx, n := l.Ctx, l.Node
	old, paused := l.Pursue("easy"), l.Pursue("impossible")
	cutoff := time.Now()
	recent := l.Pursue("easy")
	must.Eventually(t, "the sessions to give up their places", func() bool { return !slices.ContainsFunc([]string{old, paused, recent}, n.Sessions.Supervisor.Runs) })
	l.OK(upkeep.Expire(&upkeep.Service{Store: n.Sessions.Store, Sessions: n.Sessions, Log: l.Options.Logger}, ctx, cutoff))
	for id, wantGone := range map[string]bool{old: true, paused: false, recent: false} {
		if session, err := n.Sessions.Get(ctx, id); refusal.Is(err, refusal.NotFound) != wantGone {
			t.Errorf("%s: %v, want gone: %v", session.Status(), err, wantGone)
		}
	}
}

func TestObjectsOfSessionsThatNeverCameToBeAreRemoved(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	abandoned, underWay, real := events.NewSessionID(), events.NewSessionID(), l.Pursue("easy")
	put := func(id string) { l.OK(l.Node.Sessions.Store.PutObject(l.Ctx, id, "pack", make([]byte, 3<<20))) }
	has := func(id string) bool { return l.Node.Sessions.Store.CheckObject(l.Ctx, id, "pack") == nil }
	put(abandoned)
	put(real)
	l.Restart()
	put(underWay)
	must.Eventually(t, "the orphan to go", func() bool { return !has(abandoned) })
	if !has(real) || !has(underWay) {
		t.Errorf("a session's object is there: %t; that of one being made: %t", has(real), has(underWay))
	}

	// One that began before the last sweep and is still being written is spared too.
	store := l.Node.Sessions.Store
	lastSweep := must.Get(store.ObjectsEnd(l.Ctx))
	l.OK(store.PutObject(l.Ctx, underWay, "more", nil))
	if removed := must.Get(store.RemoveOrphans(l.Ctx, lastSweep)); removed > 0 || !has(underWay) {
		t.Errorf("%d were removed", removed)
	}
}

func TestAGoalWhoseCheckpointExceedsTheStoresLimitPauses(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	js := must.Get(jetstream.New(l.Node.Sessions.Conn))
	config := must.Get(js.Stream(l.Ctx, "HARNESS_OBJECTS")).CachedInfo().Config
	config.MaxBytes = 1 << 20
	must.Get(js.UpdateStream(l.Ctx, config))

	id := l.Pursue(`TOOL bash {"command":"head -c 3000000 /dev/urandom > large"}`)
	if goal := must.Get(l.Session(l.Ctx, id)).Goal; goal.PauseReason != events.PauseDiskFull {
		t.Errorf("the goal is %+v", goal)
	}
	history := must.Get(l.Messages(l.Ctx, id, false))
	if result := history[len(history)-1].Parts[0].Content.String(); !strings.Contains(result, "outcome is unknown") {
		t.Errorf("the call that ran has the result %q", result)
	}
}

// A goal that is submitted while the index is rebuilt can be found between its first event and its entry.
func TestRebuildingTheIndexKeepsAnEntryThatCameMeanwhile(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	id := must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: `TOOL bash {"command":"sleep 600"}`}})).SessionID
	l.AwaitEvent(id, events.TypeMessage)
	l.OK(l.Node.Sessions.Supervisor.Reindex(l.Ctx, id))
	if entry, _, err := l.Node.Sessions.Store.GetEntry(l.Ctx, id); entry.Owner != l.Node.Sessions.Node {
		t.Errorf("the entry names the owner %q (%v)", entry.Owner, err)
	}
	l.OK(l.Abort(l.Ctx, id))
}
