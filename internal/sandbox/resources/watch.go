package resources

import (
	"time"
)

const (
	// glanceEvery is how often the node's supplies are read, which costs little.
	glanceEvery = 20 * time.Millisecond
	// A census of the processes is taken every censusEvery, or more seldom if it would take more than
	// a twentieth of the time, but at least every slowestCensus. A shortage of tasks calls for one at once.
	censusEvery   = 100 * time.Millisecond
	slowestCensus = time.Second
	// harmlessTasks is as many as a session may have without being blamed for the node's shortage.
	harmlessTasks = 16
)

// watch kills the groups that go beyond their limits, until no command is running.
func (k *Keeper) watch() {
	table, due := processTable{}, time.Now().Add(censusEvery)
	for {
		time.Sleep(glanceEvery)
		roots, busy := k.busyRoots()
		if !busy {
			return
		}
		tasks, began := k.machine.taskSupply(), time.Now()
		if scarce := tasks.free < tasks.reserve(maxTaskReserve); scarce || began.After(due) {
			k.judge(table.census(k.machine.proc, roots), scarce)
			due = time.Now().Add(min(max(censusEvery, 20*time.Since(began)), slowestCensus))
		}
	}
}

type root struct {
	group  *Group
	isJail bool
}

func (k *Keeper) busyRoots() (roots map[int]root, busy bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	roots = map[int]root{}
	for g := range k.busy {
		for pid, isJail := range g.roots {
			roots[pid] = root{g, isJail}
		}
	}
	k.watching = len(k.busy) > 0
	return roots, k.watching
}

// judge kills each group that is beyond a limit. If tasks are scarce and that frees none, the largest has to go.
func (k *Keeper) judge(all map[*Group]*usage, scarce bool) {
	var largest *Group
	for g, u := range all {
		switch {
		case u.tasks > k.limits.Processes:
			g.kill(u.members, k.limits.processExcess())
			scarce = false
		case g.cgroup == "" && u.exceeds(k.machine.proc, int64(k.limits.MemoryMB)<<20):
			g.kill(u.members, k.limits.memoryExcess())
		case largest == nil || u.tasks > all[largest].tasks:
			largest = g
		}
	}
	if !scarce || largest == nil || all[largest].tasks <= harmlessTasks {
		return
	}
	// Tasks that were killed a moment ago still count, and their end is all that is needed.
	if tasks := k.machine.taskSupply(); tasks.free < tasks.reserve(maxTaskReserve) && time.Since(k.killedAt()) > slowestCensus {
		largest.kill(all[largest].members, nodeTaskExcess)
	}
}

func (k *Keeper) killedAt() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.lastKill
}
