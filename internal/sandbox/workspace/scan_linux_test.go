package workspace

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"harness-node/internal/util/must"
)

func TestAFolderThatCannotBeReadKeepsItsSavedFiles(t *testing.T) {
	// Without capabilities, modes bind root too. The thread ends with the test.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	must.Do(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))

	c := newCluster(t)
	s := start(t, c.node(), "")
	s.step("mkdir -p src/deep; echo work >src/deep/file")
	if note := s.step("chmod 0 src"); !strings.Contains(note, `"src": not readable`) {
		t.Errorf("the model was told %q", note)
	}
	s.moveTo(c.node())
	if got := shell(t, s.dir, "chmod 755 src; cat src/deep/file"); !strings.Contains(got, "work") {
		t.Errorf("got %q", got)
	}
}
