package journal_test

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"sync"
	"testing"

	"harness-node/events"
	"harness-node/events/journal"
)

func TestReadAndGetFindEventsAmongOtherSessions(t *testing.T) {
	l := newLab(t)
	writers, random := []*writer{l.session(1), l.session(1), l.session(1), l.session(1)}, rand.New(rand.NewPCG(1, 2))
	for range 160 {
		check(t, writers[random.IntN(len(writers))].append(l.ctx, l.Journal, "hello"))
	}
	for _, w := range writers {
		records := all(t, l.Read(l.ctx, w.id, 0))
		wantRun(t, records, 1, w.seq)
		for _, want := range records {
			got, err := l.Get(l.ctx, w.id, want.Seq)
			if check(t, err); got.Position != want.Position || got.SessionID != w.id {
				t.Fatalf("Get gave %+v, want %+v", got, want)
			}
		}
		wantRun(t, all(t, l.Read(l.ctx, w.id, records[9].Position)), 11, w.seq)
		wantRun(t, all(t, l.Read(l.ctx, w.id, w.at)), 1, 0)
		wantErr(t, errOf(l.Get(l.ctx, w.id, 0)), journal.ErrNotFound)
		wantErr(t, errOf(l.Get(l.ctx, w.id, w.seq+1)), journal.ErrNotFound)
	}
	wantErr(t, errOf(l.Last(l.ctx, events.NewSessionID())), journal.ErrNotFound)
}

func TestReadGoesOnPastTheBytesOfOneBatch(t *testing.T) {
	l := newLab(t)
	w := l.session(0)
	for range 12 {
		check(t, w.append(l.ctx, l.Journal, bulky(300<<10)))
	}
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, 12)
}

// upTo collects a follower's records until the one numbered last.
func upTo(follow iter.Seq2[journal.Record, error], last uint64) (records []journal.Record, _ error) {
	for r, err := range follow {
		if err != nil {
			return nil, err
		}
		if records = append(records, r); r.Seq >= last {
			break
		}
	}
	return records, nil
}

func TestFollowersThatJoinDuringWritesSeeNoGapOrRepeat(t *testing.T) {
	const total, every = 300, 30
	l := newLab(t)
	w, neighbour, other := l.session(1), l.session(1), l.anotherNode()
	var followers sync.WaitGroup
	var seen [total / every][]journal.Record
	// Some start from an event that is not there yet.
	from := func(i int) uint64 { return uint64(i * 7 % len(seen) * every) }
	for i := range seen {
		followers.Go(func() {
			var err error
			if seen[i], err = upTo(other.Follow(l.ctx, w.id, from(i)), total); err != nil {
				t.Error(err)
			}
		})
		for range every {
			check(t, errors.Join(w.append(l.ctx, l.Journal, "hello"), neighbour.append(l.ctx, l.Journal, "hello")))
		}
	}
	followers.Wait()
	for i := range seen {
		wantRun(t, seen[i], from(i)+1, total)
	}
}

func TestAStalledFollowerHoldsNobodyUpAndMissesNothing(t *testing.T) {
	l := newLab(t)
	w := l.session(1)
	next := pull(t, l.Follow(l.ctx, w.id, 0))
	check(t, errOf(next()))
	for range 400 {
		check(t, w.append(l.ctx, l.Journal, "hello"))
	}
	var records []journal.Record
	for i := range 401 {
		if i == 400 {
			check(t, w.append(l.ctx, l.Journal, "live again"))
		}
		r, err := next()
		check(t, err)
		records = append(records, r)
	}
	wantRun(t, records, 2, 402)
}

func TestFollowEndsWithItsContextOrItsSession(t *testing.T) {
	l := newLab(t)
	wantErr(t, errOf(upTo(l.Follow(l.ctx, events.NewSessionID(), 0), 1)), journal.ErrNotFound)

	w := l.session(1)
	ctx, cancel := context.WithCancel(l.ctx)
	cancelled, orphaned := pull(t, l.Follow(ctx, w.id, 0)), pull(t, l.anotherNode().Follow(l.ctx, w.id, 0))
	check(t, errors.Join(errOf(cancelled()), errOf(orphaned())))
	cancel()
	wantErr(t, errOf(cancelled()), context.Canceled)
	check(t, l.Delete(l.ctx, w.id))
	wantErr(t, errOf(orphaned()), journal.ErrNotFound)
}

func TestFollowAllGoesOnFromAnyCursor(t *testing.T) {
	l := newLab(t)
	for range 8 {
		l.session(4)
	}
	fromNow, err := l.FollowAll(l.ctx, journal.FromNow)
	check(t, err)
	late := l.session(1)
	if first, err := pull(t, fromNow)(); err != nil || first.SessionID != late.id {
		t.Errorf("from now, the first event is of %s (%v)", first.SessionID, err)
	}

	// A new follower for each event shows that no cursor skips or repeats one.
	cursor, reached := journal.FromBeginning, map[string]uint64{}
	for range 8*4 + 1 {
		follow, err := l.FollowAll(l.ctx, cursor)
		check(t, err)
		item, err := pull(t, follow)()
		if check(t, err); item.Seq != reached[item.SessionID]+1 {
			t.Fatalf("event %d follows event %d", item.Seq, reached[item.SessionID])
		}
		cursor, reached[item.SessionID] = item.Cursor, item.Seq
	}
	// Too few places, too many, and places beyond the end.
	for _, bad := range []string{"!", "AA", "AAAA", "f38"} {
		wantErr(t, errOf(l.FollowAll(l.ctx, bad)), journal.ErrBadCursor)
	}
}

func FuzzCursors(f *testing.F) {
	l := newLab(f)
	l.session(3)
	for _, seed := range []string{"", "0", "AAA", "AQA", "____________________", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", "a\x00b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		for _, err := range []error{errOf(l.FollowAll(t.Context(), cursor)), errOf(l.List(t.Context(), journal.Query{Cursor: cursor}))} {
			if err != nil {
				wantErr(t, err, journal.ErrBadCursor)
			}
		}
	})
}
