// Package resources keeps one session's commands from taking the memory and the tasks that
// the node and the other sessions need. It learns of both from Linux's /proc and cgroups;
// on other systems it finds no shortage and no excess.
package resources

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// unlimited stands for a limit that is not set. It leaves room to add to it.
const unlimited = math.MaxInt64 / 4

// supply is how much of a resource the node may use, and how much of that nobody holds.
type supply struct{ total, free int64 }

func (s supply) within(other supply) supply {
	return supply{min(s.total, other.total), min(s.free, other.free)}
}

// reserve is the part of a supply that is kept for the node and for what is running already.
func (s supply) reserve(most int64) int64 { return min(s.total/8, most) }

const (
	maxMemoryReserve = 1 << 30
	maxTaskReserve   = 512
)

// machine is where the limits on the node are to be read.
type machine struct {
	proc string
	// memory and tasks are the cgroups, the node's own and those above it, that set a limit.
	memory []memoryGroup
	tasks  []string
	// unified is the node's own cgroup of version 2, if it has one.
	unified string
}

// memoryGroup names a cgroup's files, which differ between the two versions.
type memoryGroup struct{ dir, limit, usage, statPrefix string }

// findMachine is given the places of /proc and /sys/fs/cgroup.
func findMachine(proc, cgroups string) machine {
	m := machine{proc: proc}
	for line := range strings.Lines(read(proc, "self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		root, files := filepath.Join(cgroups, fields[1]), memoryGroup{"", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
		if fields[1] == "" {
			m.unified, files = filepath.Join(root, fields[2]), memoryGroup{"", "memory.max", "memory.current", ""}
		}
		// A container may be shown the host's path, and have only its own cgroup mounted at the root.
		for dir := filepath.Join(root, fields[2]); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			if files.dir = dir; number(dir, files.limit) < unlimited {
				m.memory = append(m.memory, files)
			}
			if number(dir, "pids.max") < unlimited {
				m.tasks = append(m.tasks, dir)
			}
		}
	}
	return m
}

// memorySupply is in bytes. Cached files count as free, since the kernel gives them up.
func (m machine) memorySupply() supply {
	s, info := supply{unlimited, unlimited}, read(m.proc, "meminfo")
	if info != "" {
		s = supply{field(info, "MemTotal:") << 10, field(info, "MemAvailable:") << 10}
	}
	for _, g := range m.memory {
		limit, stat := number(g.dir, g.limit), read(g.dir, "memory.stat")
		cached := field(stat, g.statPrefix+"active_file") + field(stat, g.statPrefix+"inactive_file")
		s = s.within(supply{limit, limit - number(g.dir, g.usage) + cached})
	}
	return s
}

// taskSupply counts processes and threads alike, as the kernel does.
func (m machine) taskSupply() supply {
	s := supply{unlimited, unlimited}
	for _, dir := range m.tasks {
		limit := number(dir, "pids.max")
		s = s.within(supply{limit, limit - number(dir, "pids.current")})
	}
	return s
}

// userTasks is the limit of ulimit -u.
func (m machine) userTasks() int64 {
	if limit := field(read(m.proc, "self/limits"), "Max processes"); limit > 0 {
		return limit
	}
	return unlimited
}

// oomKills counts the processes that the kernel has killed for lack of memory.
func (m machine) oomKills() int64 { return field(read(m.proc, "vmstat"), "oom_kill") }

// read gives nothing for a file that is not there, as many are not on some hosts.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

// number reads a file that holds one. Without one, such as for "max", it is unlimited.
func number(dir, name string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(read(dir, name)), 10, 64)
	if err != nil {
		return unlimited
	}
	return min(n, unlimited)
}

// field is the number behind key at the start of a line, or zero.
func field(text, key string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	n, _ := strconv.ParseInt(value, 10, 64)
	return n
}
