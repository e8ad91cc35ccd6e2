package natsd

import (
	"errors"
	"strings"
	"testing"

	"harness-node/events/journal"
	"harness-node/internal/node/storetest"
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
