package natsd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"harness-node/events/journal"
)

// smallDisk returns a folder on a disk of its own, and a function that fills it until undone.
func smallDisk(t *testing.T) (dir string, fill func() (undo func())) {
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir, func() func() {
		filler := filepath.Join(dir, "filler")
		if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		return func() { check(t, os.Remove(filler)) }
	}
}

func TestAFullDiskFailsWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	dir, fill := smallDisk(t)
	n, w, text := start(t, Config{}, dir).open(t), newWriter(), strings.Repeat("x", 10_000)
	for range 2 {
		check(t, w.append(t.Context(), n, text))
		makeRoom := fill()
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

	makeRoom := fill()
	n.stop()
	wantError(t, refusal(t, Config{}, dir), "no space left")
	makeRoom()
	w.verify(t, start(t, Config{}, dir).open(t))
}
