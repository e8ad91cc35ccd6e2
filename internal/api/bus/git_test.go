package bus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/internal/util/gittest"
	"harness-node/internal/util/must"
)

func TestEveryWayInTakesARefASetupAndAPush(t *testing.T) {
	l, git := newLab(t, embedded), gittest.New(t)
	repo := git.Add("app", "echo main >a; commit first; git checkout -qb release; echo release >a; commit second; git checkout -q main")
	goal := func(branch string) object {
		return object{
			"id": branch, "condition": `TOOL bash {"command":"cat a made >out"}`, "ref": "release", "setup": "echo setup >made", "push": branch,
			"repo": strings.Replace(repo, "//", "//"+gittest.User+":"+gittest.Password+"@", 1),
		}
	}
	l.do("submit", goal("asked"))
	l.enqueue(string(must.Get(json.Marshal(goal("queued")))))
	l.do("submit_batch", object{"id": "night", "goals": []object{goal("batched")}})
	l.awaitAchieved("asked")
	l.awaitAchieved("queued")
	must.Get(l.WaitBatch(l.Ctx, "night"))
	for _, branch := range []string{"asked", "queued", "batched"} {
		if got := git.In("app", fmt.Sprintf("git diff --name-only release %s; git show %[1]s:out", branch)); got != "out\nrelease\nsetup" {
			t.Errorf("the branch %s has %q", branch, got)
		}
	}
}
