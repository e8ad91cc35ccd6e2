package main

import (
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"harness-node/client"
	"harness-node/events"
)

// goalCost runs goals in turn on a small Go module, each with one command and a real `go test` as its check.
func goalCost() {
	m := editing.serve()
	defer m.Close()
	n := startNode(m, settings{})
	defer discard(n)
	s := client.Submission{Goal: events.Goal{Condition: task(2), Check: "go test ./... && test -e log.txt"}}
	s.Repo = smallModule()

	header("A goal that is checked with `go test`", "Time", "CPU, with commands", "Disk")
	achieved := 0
	run := func(label string, goals int) {
		cpu, disk := n.cpuWithChildren(), n.diskBytes()
		took := timed(func() {
			for range goals {
				must(n.Submit(ctx, s))
				achieved++
				n.awaitStatus(events.StatusAchieved, achieved)
			}
		})
		await("the sandboxes have ended", n.hasNoSandbox)
		each := time.Duration(goals)
		row(label, millis(took/each), millis((n.cpuWithChildren()-cpu)/each), mebibytes((n.diskBytes()-disk)/float64(goals)))
	}
	run("The first, which builds the base", 1)
	run("Each further one", sized(20))
}

func smallModule() (repo string) {
	repo = must(os.MkdirTemp(scratch, "repo"))
	writeFile(repo, "go.mod", []byte("module small\n\ngo 1.21\n"))
	writeFile(repo, "small_test.go", []byte("package small\n\nimport \"testing\"\n\nfunc TestNothing(*testing.T) {}\n"))
	commit := exec.CommandContext(ctx, "sh", "-ec", "git init -q; git add -A; git -c user.name=bench -c user.email=bench@example.com commit -qm Import")
	commit.Dir, commit.Env = repo, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	execute(commit)
	return repo
}

// cpuWithChildren counts those that have ended. Linux gives their time in hundredths of a second.
func (p *process) cpuWithChildren() time.Duration {
	stat := must(p.proc().Stat())
	return p.cpu() + time.Duration(stat.CUTime+stat.CSTime)*10*time.Millisecond
}

// hasNoSandbox holds once every session has come to rest.
func (p *process) hasNoSandbox() bool {
	for _, other := range must(procfs.AllProcs()) {
		stat, err := other.Stat()
		if args, _ := other.CmdLine(); err == nil && stat.PPID == p.cmd.Process.Pid && len(args) > 0 && args[0] == "harness-sandbox" {
			return false
		}
	}
	return true
}
