package journal_test

import (
	"errors"
	"io"
	"iter"
	"slices"
	"testing"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

// history yields n events, and then asks ending, if there is one, for an error.
func history(id string, n uint64, ending func() error) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for seq := uint64(1); seq <= n; seq++ {
			if !yield(said(id, seq, "imported"), nil) {
				return
			}
		}
		if ending != nil {
			yield(events.Event{}, ending())
		}
	}
}

func TestDeleteRemovesOneSessionAndShutsOutItsWriter(t *testing.T) {
	l := newLab(t)
	kept, w := l.session(3), l.session(3)
	check(t, errors.Join(
		w.append(l.ctx, l.Journal, bulky(2<<20)),
		l.PutObject(l.ctx, w.id, "name", nil),
		l.SaveSnapshot(l.ctx, w.id, journal.Snapshot{Position: w.at}),
	))
	revision, err := l.PutEntry(l.ctx, journal.Entry{Session: events.Session{ID: w.id}, Owner: "a"}, 0)
	check(t, errors.Join(err, l.Delete(l.ctx, w.id), l.Delete(l.ctx, w.id)))

	wantErr(t, w.append(l.ctx, l.Journal, "late"), journal.ErrFenced)
	wantErr(t, errOf(l.PutEntry(l.ctx, journal.Entry{Session: events.Session{ID: w.id}}, revision)), journal.ErrFenced)
	_, _, err = l.GetEntry(l.ctx, w.id)
	wantErr(t, err, journal.ErrNotFound)
	if l.stored("JOURNAL") != kept.seq || l.stored("OBJECTS") != 0 || len(slices.Collect(l.Marks(epoch))) != 0 {
		t.Error("something is left")
	}

	again := &writer{id: w.id}
	check(t, again.append(l.ctx, l.Journal, "anew"))
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, 1)
}

func TestAnImportedSessionGoesOn(t *testing.T) {
	l := newLab(t)
	for _, n := range []uint64{1, 1201} {
		id := events.NewSessionID()
		at, err := l.Import(l.ctx, id, history(id, n, nil))
		check(t, err)
		check(t, (&writer{id, n, at}).append(l.ctx, l.Journal, "more"))
		wantErr(t, errOf(l.Import(l.ctx, id, history(id, 1, nil))), journal.ErrFenced)
		wantRun(t, all(t, l.Read(l.ctx, id, 0)), 1, n+1)
	}
}

func TestAFailedImportIsNeverSeenAndLeavesNothing(t *testing.T) {
	l := newLab(t)
	id := events.NewSessionID()
	check(t, l.PutObject(l.ctx, id, "name", nil))
	wantErr(t, errOf(l.Import(l.ctx, id, history(id, 600, func() error {
		if ids, err := l.Sessions(l.ctx); l.stored("JOURNAL") == 0 || len(ids) != 0 || err != nil {
			t.Errorf("half way, the sessions are %v (%v)", ids, err)
		}
		wantErr(t, errOf(l.anotherNode().Last(l.ctx, id)), journal.ErrNotFound)
		wantErr(t, errOf(l.PutEntry(l.ctx, journal.Entry{Session: events.Session{ID: id}}, 0)), journal.ErrFenced)
		wantErr(t, l.AddEntry(l.ctx, idle(id)), journal.ErrFenced)
		return io.ErrUnexpectedEOF
	}))), io.ErrUnexpectedEOF)
	for _, bad := range []iter.Seq2[events.Event, error]{history(id, 0, nil), history(events.NewSessionID(), 1, nil)} {
		if errOf(l.Import(l.ctx, id, bad)) == nil {
			t.Error("an empty history, or another session's, was imported")
		}
	}
	if l.stored("JOURNAL")+l.stored("OBJECTS") != 0 {
		t.Error("something is left")
	}
	check(t, errOf(l.Import(l.ctx, id, history(id, 2, nil))))
}

func TestAnotherNodeUndoesTheImportOfOneThatDied(t *testing.T) {
	l := newLab(t)
	id, conn := events.NewSessionID(), l.connect()
	dying, err := journal.Open(l.ctx, conn, journal.Options{})
	check(t, err)
	defer dying.Close()
	wantErr(t, errOf(dying.Import(l.ctx, id, history(id, 600, func() error { conn.Close(); return io.EOF }))), io.EOF)
	if l.stored("JOURNAL") == 0 {
		t.Fatal("the import left nothing to undo")
	}
	must.Eventually(t, "it is undone", func() bool { l.SweepLater(l.ctx); return l.stored("JOURNAL") == 0 })
	check(t, errOf(l.Import(l.ctx, id, history(id, 2, nil))))
	if ids, err := l.Sessions(l.ctx); !slices.Equal(ids, []string{id}) {
		t.Errorf("the sessions are %v (%v)", ids, err)
	}
}

func TestAnImportWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	l := newLab(t)
	id := events.NewSessionID()
	l.loseReply.Store(true)
	check(t, errOf(l.Import(l.ctx, id, history(id, 10, nil))))
	if l.loseReply.Load() {
		t.Error("no answer was lost")
	}
	wantRun(t, all(t, l.Read(l.ctx, id, 0)), 1, 10)
}
