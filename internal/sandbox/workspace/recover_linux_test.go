package workspace

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/usergit"
	"harness-node/internal/util/must"
)

func TestASweepDisablesWhatACrashLeftInAWorkdirsGit(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	workdir := c.project("git init -q")
	private := privateIn(filepath.Join(dir, "workspaces", events.NewSessionID()))
	must.Do(os.MkdirAll(private, 0o700))
	must.Do(must.Get(usergit.Watch(workdir, usergit.Find(workdir, dir), dir, sandbox.GuardRecord(private))).Begin())
	shell(t, workdir, "echo ../other > .git/commondir")
	must.Do(c.nodeIn(dir).Sweep(time.Now(), func(string) bool { return false }))
	if exists(filepath.Join(workdir, ".git/commondir")) {
		t.Error("it waits for the session to go on")
	}
}
