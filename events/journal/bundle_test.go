package journal_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

func (l *lab) pack(j *journal.Journal, id, text string) error {
	entry := journal.Entry{Session: events.Session{ID: id, GoalID: text, CreatedAt: time.Now()}, Ticket: events.Ticket{Queued: true}}
	return j.Pack(l.ctx, said(id, 1, text), entry)
}

// packMany packs sessions at the same time, each with its own ID as its text.
func (l *lab) packMany(n int) (ids []string) {
	var packing sync.WaitGroup
	for range n {
		id := events.NewSessionID()
		ids = append(ids, id)
		packing.Go(func() { must.Do(l.pack(l.Journal, id, id)) })
	}
	packing.Wait()
	slices.Sort(ids)
	return ids
}

func (l *lab) listedBy(j *journal.Journal) (texts []string) {
	for _, entry := range must.Get(j.List(l.ctx, journal.Query{Limit: journal.MaxLimit})).Entries {
		texts = append(texts, entry.Session.GoalID)
	}
	slices.Sort(texts)
	return texts
}

func TestAPackedSessionIsReadLikeAnyOtherAndStaysPacked(t *testing.T) {
	l := newLab(t)
	early := l.anotherNode()
	ids := l.packMany(200)
	for _, j := range []*journal.Journal{early, l.Journal, l.anotherNode()} {
		id := ids[7]
		read := all(t, j.Read(l.ctx, id, 0))
		wantRun(t, read, 1, 1)
		entry, _, err := j.GetEntry(l.ctx, id)
		check(t, err)
		followed := must.Get(pull(t, j.Follow(l.ctx, id, 0))())
		for _, r := range []journal.Record{read[0], followed, must.Get(j.Last(l.ctx, id)), must.Get(j.Get(l.ctx, id, 1))} {
			if textOf(t, r) != id || r.SessionID != id || r.Type != events.TypeSessionCreated || entry.Session.GoalID != id {
				t.Errorf("%s was read as %+v, with the entry %+v", id, r, entry)
			}
		}
		wantErr(t, errOf(j.Get(l.ctx, id, 2)), journal.ErrNotFound)
		found := must.Get(j.List(l.ctx, journal.Query{Text: id[8:]})).Entries
		marks, _ := j.TakeMarks()
		if !slices.Equal(l.listedBy(j), ids) || !slices.Equal(must.Get(j.Sessions(l.ctx)), ids) || len(found) != 1 || len(marks) != len(ids) || !marks[0].NeedsNode() {
			t.Errorf("of %d sessions, %d are listed, %d found and %d marked", len(ids), len(l.listedBy(j)), len(found), len(marks))
		}
	}
	if loose, bundles := l.stored("_JOURNAL_")+l.stored("_INDEX_"), l.stored("_BUNDLES"); loose > 0 || bundles > 150 {
		t.Errorf("they take %d messages of their own, and %d bundles", loose, bundles)
	}
}

func TestTheFirstWriteUnpacksASessionOnce(t *testing.T) {
	l := newLab(t)
	ids, nodes := l.packMany(100), []*journal.Journal{l.Journal, l.anotherNode(), l.anotherNode()}
	next, after := pull(t, l.Follow(l.ctx, ids[0], 0)), pull(t, l.Follow(l.ctx, ids[0], 1))
	must.Get(next())
	var won atomic.Int64
	var writing sync.WaitGroup
	for _, j := range nodes {
		for _, id := range ids {
			writing.Go(func() {
				if _, err := j.Append(l.ctx, said(id, 2, "next"), all(t, j.Read(l.ctx, id, 0))[0].Position); err == nil {
					won.Add(1)
				} else if !errors.Is(err, journal.ErrFenced) {
					t.Error(err)
				}
			})
		}
	}
	writing.Wait()
	if won.Load() != 100 || l.stored("_JOURNAL_") != 200 || l.stored("_INDEX_") != 100 || l.stored("_BUNDLES") != 0 {
		t.Errorf("%d appends won, which left %d events, %d entries and %d bundles", won.Load(), l.stored("_JOURNAL_"), l.stored("_INDEX_"), l.stored("_BUNDLES"))
	}
	wantRun(t, []journal.Record{must.Get(next())}, 2, 2)
	wantRun(t, []journal.Record{must.Get(after())}, 2, 2)
	for _, j := range nodes {
		if got := l.listedBy(j); !slices.Equal(got, ids) {
			t.Errorf("%d sessions are listed", len(got))
		}
	}
}

func TestAnIDIsPackedOnceAndAgainAfterItsDeletion(t *testing.T) {
	l := newLab(t)
	nodes, id := []*journal.Journal{l.Journal, l.anotherNode(), l.anotherNode()}, events.NewSessionID()
	for round := range 5 {
		winners := make(chan string, 6)
		var packing sync.WaitGroup
		for i, j := range slices.Concat(nodes, nodes) {
			packing.Go(func() {
				if text := fmt.Sprint(round, i); l.pack(j, id, text) == nil {
					winners <- text
				}
			})
		}
		if packing.Wait(); len(winners) != 1 {
			t.Fatalf("in round %d, the ID was packed %d times", round, len(winners))
		}
		text := <-winners
		for _, j := range append(nodes, l.anotherNode()) {
			if got := l.listedBy(j); !slices.Equal(got, []string{text}) || textOf(t, must.Get(j.Last(l.ctx, id))) != text {
				t.Fatalf("%q is listed as %q", text, got)
			}
		}
		if round%2 == 0 {
			wantErr(t, errOf(l.Append(l.ctx, said(id, 1, "loose"), 0)), journal.ErrFenced)
			if got := l.listedBy(nodes[1]); !slices.Equal(got, []string{text}) {
				t.Fatalf("%q is unpacked as %q", text, got)
			}
		}
		check(t, nodes[round%3].Delete(l.ctx, id))
		for _, j := range append(nodes, l.anotherNode()) {
			if wantErr(t, errOf(j.Last(l.ctx, id)), journal.ErrNotFound); len(l.listedBy(j)) > 0 {
				t.Fatalf("in round %d, a deleted session is listed", round)
			}
		}
	}
	wantErr(t, l.pack(l.Journal, l.session(1).id, "it has events and no entry"), journal.ErrFenced)
	wantErr(t, l.pack(l.Journal, id, bulky(300_000)), journal.ErrTooLargeToPack)
}

func TestAnUnpackingThatWasCutShortIsFinishedBeforeADeletion(t *testing.T) {
	l := newLab(t)
	ids := l.packMany(50)
	dying := must.Get(journal.Open(l.ctx, l.connect(), journal.Options{MakeRoom: func() error { return errors.New("killed") }}))
	if _, err := dying.Append(l.ctx, said(ids[0], 2, "next"), 0); err == nil || l.stored("_JOURNAL_") == 0 {
		t.Fatalf("the unpacking gave %v", err)
	}
	dying.Close()
	check(t, l.anotherNode().Delete(l.ctx, ids[0]))
	restarted := l.anotherNode()
	if got := l.listedBy(restarted); !slices.Equal(got, ids[1:]) || !slices.Equal(must.Get(restarted.Sessions(l.ctx)), ids[1:]) {
		t.Errorf("%d of %d sessions are left", len(got), len(ids))
	}
}

func TestAnIDThatAnotherNodeHasJustPackedIsTaken(t *testing.T) {
	l := newLab(t)
	config := must.Get(l.js.Stream(l.ctx, "HARNESS_BUNDLES")).CachedInfo().Config
	config.RePublish = nil // so the other node hears of a bundle only when it polls
	must.Get(l.js.UpdateStream(l.ctx, config))
	lagging := l.anotherNode()
	for range 3 {
		id := l.packMany(1)[0]
		wantErr(t, errOf(lagging.Append(l.ctx, said(id, 1, "other terms"), 0)), journal.ErrFenced)
	}
}

// A sweep that found no events may be overtaken by a new submission with the same ID.
func TestALateRemovalOfAnEntrySparesAPackedSession(t *testing.T) {
	l := newLab(t)
	ids := l.packMany(1)
	check(t, l.DeleteEntry(l.ctx, ids[0]))
	if got := l.listedBy(l.Journal); !slices.Equal(got, ids) {
		t.Errorf("the list is %q", got)
	}
	check(t, errOf(l.Append(l.ctx, said(ids[0], 2, "next"), 0)))
}

func TestASearchReadsEachBundleAboutOnce(t *testing.T) {
	l := newLab(t)
	ids, conn := l.packMany(3*journal.MaxLimit), l.connect()
	reads := must.Get(conn.SubscribeSync("$JS.API.DIRECT.GET.HARNESS_BUNDLES"))
	check(t, conn.Flush())
	if found := must.Get(l.List(l.ctx, journal.Query{Text: ids[7][8:]})).Entries; len(found) != 1 {
		t.Errorf("%d sessions were found", len(found))
	}
	check(t, conn.Flush())
	if got, _, _ := reads.Pending(); got > 2*int(l.stored("_BUNDLES")) {
		t.Errorf("%d bundles took %d reads", l.stored("_BUNDLES"), got)
	}
}

// Such a copy would bring a deleted session back to work, at the next loss in the stream.
func TestABundleThatIsUnpackedAtOnceLeavesNoCopy(t *testing.T) {
	l := newLab(t)
	var lone *journal.Journal
	var once sync.Once
	id := events.NewSessionID()
	lone = must.Get(journal.Open(l.ctx, l.connect(), journal.Options{CopyDir: t.TempDir(), Acknowledged: func(stream string, _ uint64) {
		if stream == "HARNESS_BUNDLES" {
			once.Do(func() { check(t, lone.Delete(l.ctx, id)) })
		}
	}}))
	defer lone.Close()
	check(t, l.pack(lone, id, "deleted"))
	must.Get(lone.RestoreBundles(l.ctx, map[string]uint64{"HARNESS_BUNDLES": 1}))
	if n := l.stored("_BUNDLES"); n > 0 {
		t.Errorf("%d bundles came back", n)
	}
}
