//go:build linux

package integration

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestAnyNodeShowsAndUndoesTheChangesToAWorkdir(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 2, inOrder(bash("echo new >made"))).start()
	home, other := f.nodes[0], f.nodes[1]
	submission := goal("Work in my folder")
	submission.Workdir = home.work
	id := home.submit(submission)
	other.reaches(id, events.StatusAchieved)

	if patch := must.Get(io.ReadAll(must.Get(other.Diff(t.Context(), id)))); !strings.HasSuffix(string(patch), "+new\n") {
		t.Errorf("patch:\n%s", patch)
	}
	equal(t, "files removed", must.Get(other.Revert(t.Context(), id)).Removed, 1)
	if _, err := os.Stat(filepath.Join(home.work, "made")); err == nil {
		t.Error("the file is still there")
	}
	home.kill()
	_, err := other.Diff(t.Context(), id)
	wantError(t, err, http.StatusServiceUnavailable, home.name)
}
