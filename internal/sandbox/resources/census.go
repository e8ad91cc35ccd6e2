package resources

import (
	"maps"
	"os"
	"strconv"
	"strings"
)

// usage is what a group holds.
type usage struct {
	members []int
	tasks   int
	// resident is in bytes, for each member. shm is what the files in its jail's /dev/shm take.
	resident []int64
	shm      int64
}

// exceeds first adds up the resident sizes, which is quick but counts a shared page many times.
// Only if that is too much does it ask for each process's share, leaving out mapped files.
func (u *usage) exceeds(proc string, limit int64) bool {
	most := u.shm
	for _, size := range u.resident {
		most += size
	}
	if most <= limit {
		return false
	}
	var private, shared int64
	for i, pid := range u.members {
		if shares, err := os.ReadFile(proc + "/" + strconv.Itoa(pid) + "/smaps_rollup"); err == nil {
			private, shared = private+field(string(shares), "Pss_Anon:")<<10, shared+field(string(shares), "Pss_Shmem:")<<10
		} else if os.IsPermission(err) {
			private += u.resident[i]
		}
	}
	return private+max(shared, u.shm) > limit
}

// process is a line of /proc/PID/stat, and the group that the process was found to belong to.
type process struct {
	parent, session, threads int
	resident                 int64
	group                    *Group
}

// processTable is kept from one census to the next. So the processes of others are read only
// once, and a process stays in its group when its parent has gone.
type processTable map[int]*process

func (t processTable) census(proc string, roots map[int]root) map[*Group]*usage {
	t.refresh(proc)
	all := map[*Group]*usage{}
	for pid, p := range t {
		g := t.groupOf(pid, roots, len(t))
		if g == nil {
			continue
		}
		if all[g] == nil {
			all[g] = &usage{}
		}
		if u := all[g]; roots[pid].isJail {
			u.shm = usedBytes(proc + "/" + strconv.Itoa(pid) + "/root/dev/shm")
		} else {
			u.members, u.resident, u.tasks = append(u.members, pid), append(u.resident, p.resident), u.tasks+p.threads
		}
	}
	// A group that is not busy has only its jail's first process left, or what is being killed.
	busy := map[*Group]bool{}
	for _, r := range roots {
		busy[r.group] = true
	}
	maps.DeleteFunc(all, func(g *Group, _ *usage) bool { return !busy[g] })
	return all
}

// groupOf looks at most depth ancestors up, since numbers that were used again could form a ring.
func (t processTable) groupOf(pid int, roots map[int]root, depth int) *Group {
	p := t[pid]
	if p == nil || depth < 0 {
		return nil
	}
	if r, isRoot := roots[pid]; isRoot {
		p.group = r.group
	} else if r, inSession := roots[p.session]; inSession {
		p.group = r.group
	} else if p.group == nil {
		p.group = t.groupOf(p.parent, roots, depth-1)
	}
	return p.group
}

func (t processTable) refresh(proc string) {
	dir, err := os.Open(proc)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // what is missed is found the next time
	alive := make(map[int]bool, len(names))
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		known := t[pid]
		if known != nil && known.group == nil {
			alive[pid] = true
		} else if p, ok := parseStat(read(proc, name+"/stat")); ok {
			if known != nil {
				p.group = known.group
			}
			t[pid], alive[pid] = &p, true
		}
	}
	maps.DeleteFunc(t, func(pid int, _ *process) bool { return !alive[pid] })
}

// parseStat counts the fields from the end of the program's name, which may hold anything.
func parseStat(line string) (p process, ok bool) {
	const parent, session, threads, pages = 1, 3, 17, 21
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) <= pages {
		return p, false
	}
	at := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	return process{parent: at(parent), session: at(session), threads: at(threads), resident: int64(at(pages)) * int64(os.Getpagesize())}, true
}
