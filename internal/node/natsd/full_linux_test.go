package natsd

import (
	"errors"
	"strings"
	"testing"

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
	eventually(t, "the link gives up", n.NeedsRestart)
	if err := w.append(t.Context(), n, "more"); err == nil {
		t.Error("a session went on before it was repaired")
	}
	n.stop()
	if reports := must.Get(start(t, Config{}, dir).Damage()); len(reports) != 1 || !reports[0].Pending {
		t.Errorf("the next start has the reports %+v", reports)
	}
}
