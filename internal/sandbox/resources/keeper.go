package resources

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"time"
)

const (
	// defaultProcesses holds unless half of the node's own limit is less.
	defaultProcesses = 4096
	// spareThreads is how many idle threads a node keeps where a cgroup limits its tasks.
	spareThreads = 16
)

// Limits bound each session. Zero stands for the default.
type Limits struct{ MemoryMB, Processes int }

// Keeper holds a node's sessions to their limits. It is safe for concurrent use.
type Keeper struct {
	machine machine
	limits  Limits
	// cgroups is the folder for the sessions' cgroups, or "" if the node has been given none.
	cgroups func() string

	mu sync.Mutex
	// busy are the groups in which a command runs. They are watched for as long as there are any.
	busy     map[*Group]int
	watching bool
	short    bool
	shortAt  time.Time
	lastKill time.Time
}

// New returns a keeper, which does nothing until a command runs.
func New(limits Limits) *Keeper {
	m := thisMachine()
	return &Keeper{machine: m, limits: limits.orDefaults(m), cgroups: prepareProcess, busy: map[*Group]int{}}
}

// thisMachine is found once, before the process has moved to a cgroup below its own.
var thisMachine = sync.OnceValue(func() machine { return findMachine("/proc", "/sys/fs/cgroup") })

// Memory is how many bytes the node may use.
func Memory() int64 { return thisMachine().memorySupply().total }

var prepareProcess = sync.OnceValue(func() string {
	if len(thisMachine().tasks) > 0 {
		makeThreads(spareThreads)
	}
	return takeCgroup(thisMachine().unified)
})

func (l Limits) orDefaults(m machine) Limits {
	return Limits{
		MemoryMB:  cmp.Or(l.MemoryMB, int(min(m.memorySupply().total/2>>20, 1<<30))),
		Processes: cmp.Or(l.Processes, int(min(defaultProcesses, m.taskSupply().total/2, m.userTasks()/2))),
	}
}

// Limits are those in force.
func (k *Keeper) Limits() Limits { return k.limits }

// makeThreads leaves n idle threads to the Go runtime, which keeps them. The runtime ends the
// program if it is refused a thread, so these carry the node until the watch has freed some tasks.
func makeThreads(n int) {
	var locked sync.WaitGroup
	locked.Add(n)
	for range n {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// Short reports whether the node has too little memory, or too few tasks, for another command.
func (k *Keeper) Short() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.shortAt) > glanceEvery {
		memory, tasks := k.machine.memorySupply(), k.machine.taskSupply()
		k.short = memory.free < memory.reserve(maxMemoryReserve) || tasks.free < 2*tasks.reserve(maxTaskReserve)
		k.shortAt = time.Now()
	}
	return k.short
}

func (l Limits) memoryExcess() string {
	return fmt.Sprintf("killed: this session's commands together may use %d MB of memory (sandbox.memory_mb); run less at once", l.MemoryMB)
}

func (l Limits) processExcess() string {
	return fmt.Sprintf("killed: this session's commands together may have %d processes and threads (sandbox.processes); run less at once", l.Processes)
}

const nodeTaskExcess = "killed: the node was running out of processes and threads, and this session had the most (see sandbox.processes); run less at once"
