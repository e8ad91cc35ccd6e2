package main

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"harness-node/client"
	"harness-node/events"
)

func goalCost() {
	checkedGoals()
	fmt.Println()
	warmStarts()
}

// checkedGoals runs goals in turn on a small Go module, each with one command and a real `go test` as its check.
func checkedGoals() {
	m := editing.serve()
	defer m.Close()
	n := startNode(m, settings{})
	defer discard(n)
	s := client.Submission{Goal: events.Goal{Condition: task(2), Check: "go test ./... && test -e log.txt"}}
	s.Repo = smallModule()

	header("A goal that is checked with `go test`", "Tokens", "Time", "CPU, with commands", "Disk")
	achieved := 0
	run := func(label string, goals int) {
		tokens, cpu, disk := must(n.Stats(ctx)).Tokens, n.cpuWithChildren(), n.diskBytes()
		took := timed(func() {
			for range goals {
				must(n.Submit(ctx, s))
				achieved++
				n.awaitStatus(events.StatusAchieved, achieved)
			}
		})
		await("the sandboxes have ended", n.hasNoSandbox)
		each := time.Duration(goals)
		tokens = must(n.Stats(ctx)).Tokens - tokens
		row(label, count(tokens/goals), millis(took/each), millis((n.cpuWithChildren()-cpu)/each), mebibytes((n.diskBytes()-disk)/float64(goals)))
	}
	run("The first, which builds the base", 1)
	run("Each further one", sized(20))
}

// warmStarts runs goals in turn on a base that each node has already.
func warmStarts() {
	var firstCall atomic.Pointer[time.Time]
	watched := editing
	watched.called = func() { firstCall.CompareAndSwap(nil, new(time.Now())) }
	m := watched.serve()
	defer m.Close()
	alone, cluster := startNode(m, settings{}), startCluster(m, always)
	defer discard(append(cluster, alone)...)

	header("A further goal on a known base", "To its first model call", "CPU, with commands", "Disk")
	achieved, bases := map[*node]int{}, map[*node]int{}
	measure := func(label string, nodes []*node, repo, setup string) {
		s := client.Submission{Goal: events.Goal{Condition: task(2), Check: "test -e log.txt"}, Setup: setup}
		s.Repo = repo
		run := func(n *node) time.Duration {
			firstCall.Store(nil)
			began := time.Now()
			must(n.Submit(ctx, s))
			achieved[nodes[0]]++
			n.awaitStatus(events.StatusAchieved, achieved[nodes[0]])
			return firstCall.Load().Sub(began)
		}
		used := func() (cpu time.Duration, disk float64) {
			for _, n := range nodes {
				await("the sandboxes have ended", n.hasNoSandbox)
				cpu, disk = cpu+n.cpuWithChildren(), disk+n.diskBytes()
			}
			return cpu, disk
		}
		for _, n := range nodes { // a goal may run on another node than the one that took it
			for known := bases[n]; n.bases() == known; {
				run(n)
			}
			bases[n]++
		}
		waits := make([]time.Duration, sized(20))
		cpuBefore, diskBefore := used()
		for i := range waits {
			waits[i] = run(nodes[i%len(nodes)])
		}
		cpu, disk := used()
		slices.Sort(waits)
		row(label, millis(waits[len(waits)/2]), millis((cpu-cpuBefore)/time.Duration(len(waits))), mebibytes((disk-diskBefore)/float64(len(waits))))
	}
	small, large := sized(5000), sized(50_000)
	repo := generatedRepository(small)
	measure(fmt.Sprintf("One node, %s files", count(small)), []*node{alone}, repo, "")
	measure("The same, after a setup that doubles them", []*node{alone}, repo, "mkdir node_modules; cp -r src node_modules; echo node_modules >.git/info/exclude")
	measure(fmt.Sprintf("One node, %s files", count(large)), []*node{alone}, generatedRepository(large), "")
	measure(fmt.Sprintf("Three nodes, %s files", count(small)), cluster, repo, "")
}

func smallModule() (repo string) {
	repo = must(os.MkdirTemp(scratch, "repo"))
	writeFile(repo, "go.mod", []byte("module small\n\ngo 1.21\n"))
	writeFile(repo, "small_test.go", []byte("package small\n\nimport \"testing\"\n\nfunc TestNothing(*testing.T) {}\n"))
	return commitAll(repo)
}

// generatedRepository has so many files of 2,000 bytes that differ, 20 to a folder.
func generatedRepository(files int) (repo string) {
	repo = must(os.MkdirTemp(scratch, "repo"))
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, 1000)
	for i := range files {
		dir := filepath.Join(repo, "src", fmt.Sprint(i/400), fmt.Sprint(i/20))
		check(os.MkdirAll(dir, 0o755))
		must(random.Read(data))
		writeFile(dir, fmt.Sprint(i, ".txt"), hex.AppendEncode(nil, data))
	}
	return commitAll(repo)
}

func commitAll(repo string) string {
	commit := exec.CommandContext(ctx, "sh", "-ec", "git init -q; git add -A; git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm Import")
	commit.Dir, commit.Env = repo, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	execute(commit)
	return repo
}

func (n *node) bases() int {
	return len(must(filepath.Glob(filepath.Join(n.dataDir(), "workspaces", "bases", "*"))))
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
