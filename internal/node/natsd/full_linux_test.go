package natsd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

func TestAFullDiskFailsWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	dir := storetest.SmallDisk(t, 16)
	n, w, text := start(t, Config{}, dir).open(t), newWriter(), strings.Repeat("x", 10_000)
	for range 2 {
		check(t, w.append(t.Context(), n, text))
		makeRoom := storetest.Fill(t, dir)
		if err := w.append(t.Context(), n, text); !errors.Is(err, journal.ErrFull) {
			t.Errorf("a write to a full disk gave %v", err)
		}
		if err := w.append(t.Context(), n, text); err == nil || !strings.Contains(err.Error(), "full") {
			t.Errorf("the next write gave %v", err)
		}
		makeRoom()
		eventually(t, "writes succeed", func() bool { return w.append(t.Context(), n, text) == nil })
		w.verify(t, n)
	}

	makeRoom := storetest.Fill(t, dir)
	n.stop()
	wantError(t, refusal(t, Config{}, dir), "no space left")
	makeRoom()
	w.verify(t, start(t, Config{}, dir).open(t))
}

func TestALossThatARunningNodeFindsCallsForARestart(t *testing.T) {
	t.Parallel()
	dir := storetest.SmallDisk(t, 16)
	n, w := start(t, Config{}, dir).open(t), newWriter()
	for i := range 3 {
		check(t, w.append(t.Context(), n, note(i)))
	}
	storetest.Damage(t, dir, "JOURNAL", note(1), storetest.Smash)
	makeRoom := storetest.Fill(t, dir)
	wantError(t, n.journal.PutObject(t.Context(), w.id, "large", make([]byte, 100_000)), "full")
	makeRoom()
	eventually(t, "the link gives up", func() bool { return n.Failure() != nil })
	if err := w.append(t.Context(), n, "more"); err == nil {
		t.Error("a session went on before it was repaired")
	}
	n.stop()
	if reports := must.Get(start(t, Config{}, dir).Damage()); len(reports) != 1 || !reports[0].Pending {
		t.Errorf("the next start has the reports %+v", reports)
	}
}

func TestDamageIsMendedOnAFullDisk(t *testing.T) {
	t.Parallel()
	dir := storetest.SmallDisk(t, 32)
	n, w := start(t, Config{}, dir).open(t), newWriter()
	for i := range 300 {
		check(t, w.append(t.Context(), n, note(i)+strings.Repeat("x", 10_000)))
	}
	n.stop()
	storetest.Damage(t, dir, "JOURNAL", note(0), storetest.Flip)
	reserve, size := filepath.Join(dir, "reserve"), 16<<20
	check(t, os.WriteFile(reserve, make([]byte, size), 0o600))
	storetest.Fill(t, dir)
	l, err := Start(t.Context(), Options{Dir: dir, Name: "test", MakeRoom: func() {
		size -= 2 << 20
		check(t, os.Truncate(reserve, int64(size)))
	}})
	check(t, err)
	l.Close()
	w.verify(t, start(t, Config{}, dir).open(t))
}

// A server that no longer locks up here makes locked.go, Link.StopReplica and journal.Options.MakeRoom needless.
func TestAServerThatLocksUpIsNoticedAndLeftBehind(t *testing.T) {
	t.Parallel()
	dir := storetest.SmallDisk(t, 16)
	l := must.Get(Start(t.Context(), Options{Dir: dir, Name: "test", lockStep: 50 * time.Millisecond}))
	js, stream := (&node{Link: l}).notes(t)
	must.Get(js.Publish(t.Context(), "notes.kept", nil))
	for range 500 {
		must.Get(js.Publish(t.Context(), "notes.purged", nil))
	}
	storetest.Fill(t, dir)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	wantError(t, stream.Purge(ctx, jetstream.WithPurgeSubject("notes.purged")), "deadline")
	eventually(t, "the link is not ready", func() bool { return l.Trouble().Kind == client.TroubleUnreachable })
	<-l.Failed()
	wantError(t, l.Failure(), "locked up")
	l.Close()
}
