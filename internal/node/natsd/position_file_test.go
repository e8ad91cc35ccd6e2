package natsd

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"harness-node/internal/util/must"
)

func TestAPositionCanBeReadAtOnceEvenAfterItsFileWasEmptied(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be emptied")
	}
	w := newWitness(t.TempDir())
	defer w.close()
	raise := func(to, want uint64) {
		t.Helper()
		if w.raise("S", to); w.read()["S"] != want {
			t.Errorf("after %d, the positions are %v and not %d", to, w.read(), want)
		}
	}
	raise(1, 1)
	raise(3, 3)
	raise(2, 3)
	must.Do(os.Truncate(filepath.Join(w.dir, "S"), 0))
	raise(4, 4)
	raise(5, 5)
}
