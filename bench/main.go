// Command bench builds harness-node, drives it with a scripted model on loopback,
// and prints Markdown tables. docs/performance.md explains them. It needs Linux.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

var (
	selection = flag.String("run", "", "the scenarios to run, as a regular expression (default all but soak)")
	binary    = flag.String("binary", "", "measure this harness-node instead of building one")
	shrink    = flag.Int("shrink", 1, "divide every size by this, for a quick look")
	rounds    = flag.Int("rounds", 3, "give the median of so many runs, where a run is short")
	soakFor   = flag.Duration("soak", 20*time.Minute, "how long the soak lasts")
)

var scenarios = []struct {
	name, about string
	run         func()
}{
	{"cost", "what a goal costs the machine", goalCost},
	{"steps", "agent steps, against a loop that stores nothing", steps},
	{"replicas", "agent steps on three nodes", replicas},
	{"tools", "steps that run bash, and that checkpoint a repository", tools},
	{"followers", "agent steps while event streams are read, or are not", followers},
	{"submit", "goals through HTTP, the CLI and the bus", submit},
	{"waiting", "the memory of goals that wait", waiting},
	{"backlog", "a long queue of goals, and the work beside it", backlog},
	{"history", "resuming and searching a long session", history},
	{"stored", "restarting and listing with many finished goals", stored},
	{"bill", "what a kept cache and the flex tier save, on a fake clock", bill},
	{"soak", "heap, goroutines and descriptors under churn", soak},
}

// ctx ends when the program does, and takes every child process with it.
var ctx, cancel = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)

// scratch holds every file that the benchmark makes.
var scratch string

func main() {
	log.SetFlags(0)
	if os.Getenv(baselineVariable) != "" {
		serveBaseline(os.Getenv(baselineVariable), os.Args[1])
	}
	flag.Usage = usage
	flag.Parse()
	if flag.NArg() > 0 || *shrink < 1 || *rounds < 1 || *soakFor < time.Second {
		usage()
		os.Exit(2)
	}
	wanted := must(regexp.Compile(*selection))
	scratch = must(os.MkdirTemp("", "harness-node-bench"))
	describeMachine()
	*binary = must(filepath.Abs(build()))

	ran := false
	for _, s := range scenarios {
		if wanted.MatchString(s.name) && (s.name != "soak" || *selection != "") {
			fmt.Printf("\n### `%s`: %s\n\n", s.name, s.about)
			took := timed(s.run)
			log.Printf("(%s took %v, with a load average of %.1f)", s.name, took.Round(time.Second), must(must(procfs.NewDefaultFS()).LoadAvg()).Load1)
			ran = true
		}
	}
	require(ran, "-run: no scenario matches %q; -help lists them", *selection)
	exit(nil)
}

func usage() {
	log.Print("Usage: go run ./bench [flags]\n\nScenarios:")
	for _, s := range scenarios {
		log.Printf("  %-10s %s", s.name, s.about)
	}
	log.Print("\nFlags:")
	flag.PrintDefaults()
}

func describeMachine() {
	require(runtime.GOOS == "linux", "CPU time and memory are read from /proc, which only Linux has")
	fmt.Printf("%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func build() string {
	if *binary != "" {
		return *binary
	}
	path := filepath.Join(scratch, "harness-node")
	execute(exec.CommandContext(ctx, "go", "build", "-o", path, "harness-node/cmd/harness-node"))
	return path
}

var exiting sync.Mutex

// exit leaves no process and no file behind. Of callers that fail together, the first is reported.
func exit(err error) {
	exiting.Lock()
	err = cmp.Or(context.Cause(ctx), err)
	cancel()
	children.Wait()
	os.RemoveAll(scratch)
	if err != nil {
		log.Fatal("bench: ", err)
	}
	os.Exit(0)
}

// check ends the benchmark at any error, since what it went on to measure would mean nothing.
func check(err error) {
	if err != nil {
		exit(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, format string, args ...any) {
	if !holds {
		exit(fmt.Errorf(format, args...))
	}
}

// sized applies -shrink.
func sized(n int) int { return max(1, n / *shrink) }

// inParallel calls do with each number below n, so many at a time.
func inParallel(n, atOnce int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	workers.Wait()
}

// await polls until something holds.
func await(what string, holds func() bool) {
	const patience = 5 * time.Minute
	for began := time.Now(); !holds(); {
		require(time.Since(began) < patience, "gave up waiting until %s", what)
		pause(min(time.Millisecond+time.Since(began)/50, 50*time.Millisecond))
	}
}

func pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
		exit(ctx.Err())
	}
}
