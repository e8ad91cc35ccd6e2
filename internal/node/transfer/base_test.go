//go:build unix

package transfer_test

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestASessionOnASharedBaseIsExportedAndForkedWhole(t *testing.T) {
	l := nodetest.New(t, nodetest.Obey).Start()
	commit := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm one")
	commit.Dir = l.Folder("a", "shared\n")
	l.OK(commit.Run())
	first := must.Get(l.Create(l.Ctx, client.NewSession{Repo: commit.Dir})).ID
	second := must.Get(l.Create(l.Ctx, client.NewSession{Repo: commit.Dir})).ID
	l.OK(l.Delete(l.Ctx, first))
	l.Restart() // a lone node then removes what no session needs

	hasFiles := func(l *nodetest.Lab, id string) {
		t.Helper()
		l.Turn(id, bashCall("git show HEAD:a >seen"))
		if patch := must.Get(io.ReadAll(must.Get(l.Diff(l.Ctx, id)))); !strings.HasSuffix(string(patch), "+shared\n") {
			t.Errorf("the patch is %q", patch)
		}
	}
	hasFiles(l, must.Get(l.Fork(l.Ctx, second, client.Fork{})).ID)
	other := nodetest.New(t, nodetest.Obey).Start()
	must.Get(other.Import(other.Ctx, must.Get(l.Export(l.Ctx, second))))
	hasFiles(other, second)
}
