package journal_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func idle(id string) journal.Entry {
	return journal.Entry{Session: events.Session{ID: id, CreatedAt: epoch, State: events.StateIdle}}
}

func TestAnEntryIsAddedOnlyWhereItsSessionHasNone(t *testing.T) {
	l := newLab(t)
	adder := l.anotherNode()
	put := func(e journal.Entry) error { return errOf(l.PutEntry(l.ctx, e, 0)) }
	leftover := func(later time.Duration) func(journal.Entry) error {
		return func(e journal.Entry) error { e.Session.CreatedAt = epoch.Add(later); return put(e) }
	}
	for _, c := range []struct {
		after  string
		before func(journal.Entry) error
		added  bool
	}{
		{"nothing", func(journal.Entry) error { return nil }, true},
		{"a deletion", func(e journal.Entry) error { return errors.Join(put(e), l.Delete(l.ctx, e.Session.ID)) }, true},
		{"an earlier session's entry", leftover(-time.Nanosecond), true},
		{"one from a clock that is ahead", leftover(time.Hour), true},
		{"the session's own entry", put, false},
	} {
		for _, size := range []int{10, 2 << 20} {
			entry := idle(events.NewSessionID())
			entry.Session.Goal = &events.GoalStatus{Goal: events.Goal{Condition: bulky(size)}}
			check(t, c.before(entry))
			entry.Session.Seq = 1
			check(t, adder.AddEntry(l.ctx, entry))
			listed, err := adder.IsListed(l.ctx, entry.Session.ID)
			got, _, getErr := l.GetEntry(l.ctx, entry.Session.ID)
			if check(t, errors.Join(err, getErr)); (got.Session.Seq == 1) != c.added || !listed {
				t.Errorf("after %s of %d bytes: added is %t, listed is %t", c.after, size, got.Session.Seq == 1, listed)
			}
		}
	}
}

func TestAnEntryIsReplacedOnlyOverItsRevision(t *testing.T) {
	l := newLab(t)
	want := idle(events.NewSessionID())
	first, err := l.PutEntry(l.ctx, want, 0)
	check(t, err)
	want.Owner, want.WakeAt = "a~1", epoch
	want.Session.Goal = &events.GoalStatus{Goal: events.Goal{Condition: bulky(2 << 20)}}
	second, err := l.PutEntry(l.ctx, want, first)
	check(t, err)
	wantErr(t, errOf(l.PutEntry(l.ctx, idle(want.Session.ID), first)), journal.ErrFenced)

	got, revision, err := l.anotherNode().GetEntry(l.ctx, want.Session.ID)
	if check(t, err); revision != second || !cmp.Equal(got, want) {
		t.Errorf("got revision %d, want %d, or the entry changed", revision, second)
	}
}

func TestEveryNodeSeesTheMarksThatAreDue(t *testing.T) {
	l := newLab(t)
	owned, asleep := idle(events.NewSessionID()), idle(events.NewSessionID())
	owned.Owner, owned.Session.Pin, asleep.WakeAt = "a~1", "a", epoch.Add(time.Hour)
	before := l.anotherNode()
	revision, err := l.PutEntry(l.ctx, owned, 0)
	check(t, errors.Join(err, errOf(l.PutEntry(l.ctx, asleep, 0)), errOf(l.PutEntry(l.ctx, idle(events.NewSessionID()), 0))))

	nodes := []*journal.Journal{l.Journal, before, l.anotherNode()}
	for _, j := range nodes {
		must.Eventually(t, "both are marked", func() bool { return len(slices.Collect(j.Marks(asleep.WakeAt))) == 2 })
		if diff := cmp.Diff([]journal.Mark{{SessionID: owned.Session.ID, Revision: revision, Owner: "a~1", Pin: "a", Status: events.StatusIdle}}, slices.Collect(j.Marks(epoch))); diff != "" {
			t.Error(diff)
		}
	}
	check(t, errors.Join(errOf(l.PutEntry(l.ctx, idle(owned.Session.ID), revision)), l.DeleteEntry(l.ctx, asleep.Session.ID)))
	for _, j := range nodes {
		must.Eventually(t, "the marks are cleared", func() bool { return len(slices.Collect(j.Marks(asleep.WakeAt))) == 0 })
	}
}

func TestListPagesAndFiltersNewestFirst(t *testing.T) {
	l := newLab(t)
	var newest []events.Session
	for i := range 30 {
		e := idle(events.NewSessionID())
		e.Session.CreatedAt = epoch.Add(time.Duration(i/4) * time.Second)
		e.Session.Labels = map[string]string{"team": strconv.Itoa(i % 12), "all": "yes"}
		if i%3 == 0 {
			e.Session.State, e.Session.Parent = events.StateBusy, "parent"
		}
		check(t, errOf(l.PutEntry(l.ctx, e, 0)))
		newest = slices.Insert(newest, 0, e.Session)
	}
	other := l.anotherNode()
	for name, c := range map[string]struct {
		query journal.Query
		keep  func(events.Session) bool
	}{
		"all":    {journal.Query{}, func(events.Session) bool { return true }},
		"status": {journal.Query{Statuses: []events.Status{events.StatusIdle}}, func(s events.Session) bool { return s.Parent == "" }},
		"parent": {journal.Query{Parent: "parent"}, func(s events.Session) bool { return s.Parent != "" }},
		"labels": {journal.Query{Labels: map[string]string{"team": "1", "all": "yes"}}, func(s events.Session) bool { return s.Labels["team"] == "1" }},
		"prefix": {journal.Query{IDPrefix: newest[3].ID[:30]}, func(s events.Session) bool { return s.ID == newest[3].ID }},
	} {
		var got []events.Session
		for c.query.Limit = 5; ; {
			page, err := other.List(l.ctx, c.query)
			check(t, err)
			for _, e := range page.Entries {
				got = append(got, e.Session)
			}
			if c.query.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		if diff := cmp.Diff(slices.DeleteFunc(slices.Clone(newest), func(s events.Session) bool { return !c.keep(s) }), got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if counts, err := other.Counts(l.ctx); counts[events.StatusIdle] != 20 || counts[events.StatusRunning] != 10 {
		t.Errorf("the counts are %v (%v)", counts, err)
	}
}

func TestSessionsWithoutAnEntryAreFound(t *testing.T) {
	l := newLab(t)
	listed, lost := l.session(2), l.session(2)
	check(t, errOf(l.PutEntry(l.ctx, idle(listed.id), 0)))
	if got, err := l.Unindexed(l.ctx); !slices.Equal(got, []string{lost.id}) {
		t.Errorf("the unindexed are %v (%v)", got, err)
	}
	if got, err := l.Sessions(l.ctx); !slices.Equal(got, []string{listed.id, lost.id}) {
		t.Errorf("the sessions are %v (%v)", got, err)
	}
}

func TestANodeThatMissedARemovalForgetsTheSession(t *testing.T) {
	l := newLab(t)
	kept, removed := idle(events.NewSessionID()), idle(events.NewSessionID())
	kept.Session.Labels = map[string]string{"a": `,"session":{`, "session": "{"}
	removed.Owner = "a~1"
	check(t, errors.Join(errOf(l.PutEntry(l.ctx, kept, 0)), errOf(l.PutEntry(l.ctx, removed, 0))))
	away := l.anotherNode()
	check(t, errOf(away.Counts(l.ctx)))
	// A purge, like a tombstone that has expired, leaves nothing to see.
	for _, n := range []string{"0", "1"} {
		index, err := l.js.Stream(l.ctx, "HARNESS_INDEX_"+n)
		check(t, err)
		check(t, index.Purge(l.ctx, jetstream.WithPurgeSubject("harness.index."+n+"."+removed.Session.ID)))
	}

	check(t, away.ReturnFromOutage(l.ctx))
	if counts, err := away.Counts(l.ctx); counts[events.StatusIdle] != 1 || len(slices.Collect(away.Marks(epoch))) != 0 {
		t.Errorf("the counts are %v (%v), or the mark is still there", counts, err)
	}
	if page, err := away.List(l.ctx, journal.Query{Labels: kept.Session.Labels}); len(page.Entries) != 1 {
		t.Errorf("the session that is left was not found by its labels (%v)", err)
	}
}
