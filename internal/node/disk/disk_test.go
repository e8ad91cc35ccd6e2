package disk

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/internal/util/must"
)

func TestASlowDeclineIsCountedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New("")
		for _, step := range []struct {
			free int64
			want time.Duration
		}{{150, Lately}, {500, Lately}, {190, time.Hour}, {90, 2 * time.Hour}, {200, Lately}} {
			time.Sleep(time.Hour)
			if got := time.Since(s.DecliningSince(Usage{Free: step.free, Total: 800})); got != step.want {
				t.Errorf("with %d free, writes count for %s, not %s", step.free, got, step.want)
			}
		}
	})
}

func TestASparseFileIsNotHeldAgainstItsSession(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files are not sparse by default")
	}
	dir := t.TempDir()
	file := must.Get(os.Create(filepath.Join(dir, "image")))
	must.Do(file.Truncate(1 << 30))
	must.Do(file.Close())
	if got := WrittenSince(dir, time.Time{}); got > 1<<20 {
		t.Errorf("it counts as %d bytes", got)
	}
}
