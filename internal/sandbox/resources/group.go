package resources

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// helperTasks is room for the threads of a jail's first process, which the kernel counts with the session's.
const helperTasks = 16

// Group is the processes of one session.
type Group struct {
	keeper *Keeper
	// cgroup is set if the kernel keeps the group to its memory.
	cgroup cgroup

	// These belong to keeper.mu. The group is all that descends from its roots. A root
	// that maps to true is a jail's first process, which is not the session's own.
	roots map[int]bool
	// kills counts how often the group has been killed, and cause is why that last was.
	kills int
	cause string
}

// NewGroup returns an empty group. The caller must call Close.
func (k *Keeper) NewGroup() *Group { return &Group{keeper: k, roots: map[int]bool{}} }

// Close is for when the group's processes are gone.
func (g *Group) Close() { g.cgroup.remove() }

// AddJail adds a jail's first process, before it has started a command. Call forget before that process is reaped.
func (g *Group) AddJail(pid int) (forget func()) {
	if parent := g.keeper.cgroups(); parent != "" {
		g.cgroup = newCgroup(parent, pid, g.keeper.limits)
	}
	return g.addRoot(pid, true)
}

// AddCommand adds a command outside any jail, which leads a session and has not begun its work.
func (g *Group) AddCommand(pid int) (forget func()) {
	g.keeper.cgroups()
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte(firstVictim), 0) // only Linux has it
	return g.addRoot(pid, false)
}

// firstVictim is the oom_score_adj that has the kernel kill a process before any that lacks it.
const firstVictim = "1000"

// Prelude is shell code for a command in a jail to run first. It makes the command the kernel's first
// choice when memory runs out, and has the kernel refuse it forks soon after the limit. That count is
// for the jail's user namespace alone, and does not bind root. Shells differ in their letter for it.
func (g *Group) Prelude() string {
	return fmt.Sprintf("{ echo %s >/proc/self/oom_score_adj; ulimit -u %d || ulimit -p %[2]d; } 2>/dev/null; ", firstVictim, g.keeper.limits.Processes+helperTasks)
}

func (g *Group) addRoot(pid int, isJail bool) (forget func()) {
	g.keeper.mu.Lock()
	defer g.keeper.mu.Unlock()
	g.roots[pid] = isJail
	return func() {
		g.keeper.mu.Lock()
		defer g.keeper.mu.Unlock()
		delete(g.roots, pid)
	}
}

// Outcome is what the limits did while a command ran.
type Outcome struct {
	// Excess, if set, says for which limit the session's processes were killed, and names its setting.
	Excess string
	// Starved says that the kernel killed some process of the machine for lack of memory.
	Starved bool
}

// Watch has the group watched while a command runs, which is until end is called.
func (g *Group) Watch() (end func() Outcome) {
	k := g.keeper
	oomKills, ownOOMs := k.machine.oomKills(), g.cgroup.ooms()
	k.mu.Lock()
	defer k.mu.Unlock()
	kills := g.kills
	if k.busy[g]++; !k.watching {
		k.watching = true
		go k.watch()
	}
	return func() Outcome {
		starved, overMemory := k.machine.oomKills() > oomKills, g.cgroup.ooms() > ownOOMs
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.busy[g]--; k.busy[g] == 0 {
			delete(k.busy, g)
		}
		switch {
		case g.kills > kills:
			return Outcome{Excess: g.cause}
		case overMemory:
			return Outcome{Excess: k.limits.memoryExcess()}
		}
		return Outcome{Starved: starved}
	}
}

// kill ends all of the group. A root goes with its process group, and a jail's first process with its
// whole jail, so that nothing escapes by forking. It needs no new thread or process, which may not be had.
func (g *Group) kill(members []int, cause string) {
	g.keeper.mu.Lock()
	defer g.keeper.mu.Unlock()
	g.kills, g.cause, g.keeper.lastKill = g.kills+1, cause, time.Now()
	for root := range g.roots {
		kill(-root)
	}
	for _, pid := range members {
		kill(pid)
	}
}
