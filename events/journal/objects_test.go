package journal_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/events/journal/journaltest"
)

// oneMessage is the size at which a value no longer fits in one.
const oneMessage = 1<<20 - 4<<10

func TestObjectsOfAnySizeReplaceEachOtherAndLeaveNothing(t *testing.T) {
	l := newLab(t)
	id := events.NewSessionID()
	for _, size := range []int{0, oneMessage - 1, oneMessage, 2 * oneMessage, 2*oneMessage + 1, 1, oneMessage + 1} {
		want := bulky(size)
		check(t, l.PutObject(l.ctx, id, "name", []byte(want)))
		got, err := l.GetObject(l.ctx, id, "name")
		if check(t, err); string(got) != want {
			t.Errorf("an object of %d bytes changed", size)
		}
	}
	check(t, errors.Join(l.DeleteObject(l.ctx, id, "name"), l.DeleteObject(l.ctx, id, "name")))
	wantErr(t, errOf(l.GetObject(l.ctx, id, "name")), journal.ErrNotFound)
	if n := l.stored("OBJECTS"); n != 0 {
		t.Errorf("%d messages are left", n)
	}
}

func TestAFailedUploadKeepsTheOldObject(t *testing.T) {
	l := newLab(t)
	id := events.NewSessionID()
	check(t, l.PutObject(l.ctx, id, "name", []byte("old")))
	broken := io.MultiReader(strings.NewReader(bulky(3*oneMessage)), iotest.ErrReader(io.ErrClosedPipe))
	wantErr(t, l.WriteObject(l.ctx, id, "name", broken), io.ErrClosedPipe)
	if got, err := l.GetObject(l.ctx, id, "name"); string(got) != "old" || l.stored("OBJECTS") != 1 {
		t.Errorf("got %.20q (%v), in %d messages", got, err, l.stored("OBJECTS"))
	}
}

func TestAnObjectMayHaveAnyName(t *testing.T) {
	l := newLab(t)
	id := events.NewSessionID()
	names := []string{"*", ">", "a b\r\n", "a.b", "snapshot", strings.Repeat("é", journal.MaxObjectName/2)}
	for _, name := range names {
		check(t, l.PutObject(l.ctx, id, name, []byte(name)))
	}
	check(t, errors.Join(l.SaveSnapshot(l.ctx, id, journal.Snapshot{}), l.PutObject(l.ctx, events.NewSessionID(), "another's", nil)))
	if got, err := l.ListObjects(l.ctx, id); !slices.Equal(got, names) {
		t.Errorf("got %q (%v)", got, err)
	}
	for _, name := range []string{"", strings.Repeat("x", journal.MaxObjectName+1)} {
		if l.PutObject(l.ctx, id, name, nil) == nil {
			t.Errorf("a name of %d bytes was taken", len(name))
		}
	}
}

func TestTheLatestSnapshotIsLoaded(t *testing.T) {
	t.Parallel()
	var store actors.Store = journaltest.Open(t)
	id := events.NewSessionID()
	wantErr(t, errOf(store.LoadSnapshot(t.Context(), id)), journal.ErrNotFound)
	for _, want := range []journal.Snapshot{{Position: 7, State: []byte(bulky(2 << 20))}, {Position: 1 << 40, State: []byte("small")}} {
		check(t, store.SaveSnapshot(t.Context(), id, want))
		got, err := store.LoadSnapshot(t.Context(), id)
		if check(t, err); got.Position != want.Position || !slices.Equal(got.State, want.State) {
			t.Errorf("the snapshot at %d changed", want.Position)
		}
	}
}
