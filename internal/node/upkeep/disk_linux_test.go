package upkeep_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/storetest"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func onSmallDisk(t *testing.T, mib int, answer func(providertest.Request) providertest.Reply) *nodetest.Lab {
	t.Parallel()
	l := nodetest.New(t, answer)
	l.Config.SessionDir = storetest.SmallDisk(t, mib)
	l.Start()
	must.Eventually(t, "the reserve", func() bool { return nodetest.ErrOf(os.Stat(filepath.Join(l.Config.SessionDir, "reserve"))) == nil })
	return l
}

func submit(l *nodetest.Lab, condition string) string {
	return must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: condition}})).SessionID
}

func awaitReady(l *nodetest.Lab, ready bool) {
	must.Eventually(l, fmt.Sprint("readiness to be ", ready), func() bool { return (nodetest.ErrOf(l.Health(l.Ctx)) == nil) == ready })
}

func TestTheSessionThatFillsTheDiskIsStoppedAndNoOther(t *testing.T) {
	for name, command := range map[string]string{
		"at once":           "cat /dev/zero > junk; sleep 60",
		"without end":       "while :; do head -c 1000000 /dev/zero >> $TMPDIR/junk; sleep 0.01; done",
		"with old times":    "for i in $(seq 99); do head -c 900000 /dev/zero > $TMPDIR/$i; touch -d 2001-01-01 $TMPDIR/$i; done; sleep 60",
		"in tiny files":     "cd $TMPDIR; head -c 20000 /dev/zero | split -b 1 -a 4; sleep 60",
		"in a deleted file": "exec 3>junk; rm junk; cat /dev/zero >&3; sleep 90",
		"by checkpoints":    "head -c 5000000 /dev/urandom > app; date +%N",
	} {
		t.Run(name, func(t *testing.T) {
			l := onSmallDisk(t, 64, func(r providertest.Request) providertest.Reply {
				if strings.Contains(string(r.Body), "Be greedy") {
					return providertest.Reply{Calls: []providertest.Call{{Name: "bash", Arguments: fmt.Sprintf(`{"command":%q}`, command)}}}
				}
				return nodetest.Obey(r)
			})
			innocent := submit(l, `TOOL wait {"signal":"go"}`)
			l.AwaitStatus(innocent, events.StatusWaiting)
			greedy := submit(l, "Be greedy")
			must.Eventually(t, "the greedy goal to pause", func() bool {
				got, err := l.Session(l.Ctx, greedy) // the server may be restarting
				return err == nil && got.Status() == events.StatusPaused
			})
			if goal := must.Get(l.Session(l.Ctx, greedy)).Goal; goal.PauseReason != events.PauseDiskFull {
				t.Fatalf("the goal is %+v", goal)
			}
			if name == "by checkpoints" { // those stay until the operator deletes them
				l.OK(l.Delete(l.Ctx, greedy))
			}
			awaitReady(l, true)
			must.Get(l.Signal(l.Ctx, innocent, client.Signal{Name: "go"}))
			l.AwaitStatus(innocent, events.StatusAchieved, events.StatusPaused)
		})
	}
}

// The deletion comes before the node has looked at its disk, and its markers fill more than a page.
func TestADeletionStraightAfterTheDiskFillsDoesNotLockTheJournal(t *testing.T) {
	l := onSmallDisk(t, 64, nodetest.Obey)
	kept := l.Pursue("easy")
	for range 3 {
		long := l.Pursue("easy")
		for range 40 {
			must.Get(l.Prompt(l.Ctx, long, client.Prompt{Parts: []events.Part{events.TextPart("more")}}))
			must.Get(l.Wait(l.Ctx, long, client.UntilIdle))
		}
		makeRoom := storetest.Fill(t, l.Config.SessionDir)
		l.OK(l.Delete(l.Ctx, long))
		makeRoom()
		awaitReady(l, true)
	}
	l.AwaitStatus(kept, events.StatusAchieved)
}

func TestABatchCanBeDeletedWhileTheJournalHasStopped(t *testing.T) {
	l := onSmallDisk(t, 64, nodetest.Obey)
	// The batch's row takes more than a page, so that the very first write fails.
	labels := map[string]string{}
	for i := range 30 {
		labels[fmt.Sprint("l", i)] = strings.Repeat("x", 200)
	}
	goals := slices.Repeat([]client.Submission{{Goal: events.Goal{Condition: "easy"}}}, 20)
	must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: goals, Labels: labels}))
	must.Get(l.WaitBatch(l.Ctx, "night"))
	defer storetest.Fill(t, l.Config.SessionDir)()
	_, _ = l.PauseBatch(l.Ctx, "night") // it stops the server, which gets some of the reserve
	defer storetest.Fill(t, l.Config.SessionDir)()
	l.OK(l.DeleteBatch(l.Ctx, "night"))
	if left := must.Get(l.Stats(l.Ctx)).Sessions; left > 0 {
		t.Errorf("%d sessions are left", left)
	}
}

func TestADiskThatSomethingElseFilledStillTakesAbortsDeletesAndRestarts(t *testing.T) {
	l := onSmallDisk(t, 128, nodetest.Obey)
	done, later := l.Pursue("easy"), l.Pursue("easy")
	aborted, waiting := submit(l, "HANG"), submit(l, `TOOL wait {"signal":"go"}`)
	l.AwaitStatus(waiting, events.StatusWaiting)

	undo := []func(){storetest.Fill(t, l.Config.SessionDir)}
	awaitReady(l, false)
	l.Refused(nodetest.ErrOf(l.Health(l.Ctx)), http.StatusServiceUnavailable, "disk is full")
	l.OK(nodetest.ErrOf(l.Live(l.Ctx)))
	if trouble := must.Get(l.Nodes(l.Ctx))[0].Trouble; trouble.Kind != client.TroubleDiskFull {
		t.Errorf("the node's trouble is %+v", trouble)
	}
	l.OK(l.Delete(l.Ctx, done))
	backup := must.Get(l.Backup(l.Ctx))
	l.OK(errors.Join(nodetest.ErrOf(io.Copy(io.Discard, backup)), backup.Close()))
	l.OK(l.Abort(l.Ctx, aborted))
	l.AwaitStatus(aborted, events.StatusPaused)
	must.Get(l.Signal(l.Ctx, waiting, client.Signal{Name: "go"}))
	l.Refused(nodetest.ErrOf(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: "more"}})), http.StatusServiceUnavailable, "disk is full")

	// It also takes the room that was given back, twice.
	l.Stop()
	undo = append(undo, storetest.Fill(t, l.Config.SessionDir))
	l.Start()
	undo = append(undo, storetest.Fill(t, l.Config.SessionDir))
	l.OK(l.Delete(l.Ctx, later))

	for _, makeRoom := range undo {
		makeRoom()
	}
	l.AwaitStatus(waiting, events.StatusAchieved, events.StatusPaused)
	awaitReady(l, true)
	if damaged := must.Get(l.Verify(l.Ctx, client.Verify{})).Damaged; len(damaged) > 0 {
		t.Errorf("a full disk left the damage %+v", damaged)
	}
}

// Suspending the node cancels a setup, which then removes its files. If that came before the
// search for who is to blame, the setup would fill the disk again and again.
func TestASetupThatFillsTheDiskIsStopped(t *testing.T) {
	l := onSmallDisk(t, 64, nodetest.Obey)
	repo := l.Folder("file", "text")
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")
	git.Dir = repo
	l.OK(git.Run())
	runs := filepath.Join(t.TempDir(), "runs")
	l.Config.Sandbox.Mode = sandbox.Strongest() // a base is built only in the sandbox
	l.Config.Sandbox.Write = []string{filepath.Dir(runs)}
	l.Restart()
	// Many files make that search slow.
	setup := "echo >> " + runs + "; mkdir a; seq 5000 | (cd a; xargs touch); while :; do head -c 1000000 /dev/zero >> junk; sleep 0.01; done"
	greedy := must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: "easy"},
		NewSession: client.NewSession{Repo: repo}, Setup: setup})).SessionID
	count := func() int { data, _ := os.ReadFile(runs); return len(data) }
	must.Eventually(t, "the goal to pause", func() bool {
		got, err := l.Session(l.Ctx, greedy)
		return err == nil && got.Status() == events.StatusPaused || count() > 1
	})
	if count() != 1 {
		t.Errorf("the setup ran %d times", count())
	}
}
