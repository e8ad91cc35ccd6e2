package resources

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// cgroup is the folder of a session's cgroup, or "" for none.
type cgroup string

// takeCgroup readies the node's own cgroup of version 2 to hold the sessions', and returns it. It returns
// "" unless that cgroup was delegated to the node: any other belongs to the service manager, even for root.
// A cgroup that hands down controllers may hold no process itself, so the node moves to one below it.
func takeCgroup(own string) string {
	if controllers := read(own, "cgroup.controllers"); own == "" || !delegated(own) ||
		!strings.Contains(controllers, "memory") || !strings.Contains(controllers, "pids") {
		return ""
	}
	leaf := filepath.Join(own, "node")
	if os.MkdirAll(leaf, 0o755) != nil {
		return ""
	}
	for pid := range strings.FieldsSeq(read(own, "cgroup.procs")) {
		_ = write(leaf, "cgroup.procs", pid) // if one stays, the next step fails
	}
	if write(own, "cgroup.subtree_control", "+memory +pids") != nil {
		return ""
	}
	return own
}

// newCgroup moves a jail's first process to a cgroup of its own. If that fails, the watch stands in.
// The limit on tasks lies above the prelude's, so that the first process is not the one to meet it.
func newCgroup(parent string, pid int, limits Limits) cgroup {
	dir, err := os.MkdirTemp(parent, "session-")
	if err != nil {
		return ""
	}
	_ = write(dir, "memory.swap.max", "0") // a kernel without swap has no such file
	if cmp.Or(
		write(dir, "memory.max", strconv.Itoa(limits.MemoryMB)+"M"),
		write(dir, "memory.oom.group", "1"), // as the watch does, so that no half of a pipeline waits for the other
		write(dir, "pids.max", strconv.Itoa(limits.Processes+2*helperTasks)),
		write(dir, "cgroup.procs", strconv.Itoa(pid)),
	) != nil {
		cgroup(dir).remove()
		return ""
	}
	return cgroup(dir)
}

// ooms counts how often the cgroup has run out of memory at its own limit.
func (c cgroup) ooms() int64 {
	if c == "" {
		return 0
	}
	return field(read(string(c), "memory.events"), "oom")
}

func (c cgroup) remove() {
	if c != "" {
		_ = os.Remove(string(c)) // what stays goes with the service's own cgroup
	}
}

func write(dir, name, value string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0o644)
}
