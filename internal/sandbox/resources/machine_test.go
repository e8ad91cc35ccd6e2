//go:build unix

package resources

import (
	"os"
	"path/filepath"
	"testing"
)

func machineOf(t *testing.T, files map[string]string) machine {
	root := t.TempDir()
	files["proc/meminfo"] = "MemTotal:        8388608 kB\nMemFree:            1024 kB\nMemAvailable:    4194304 kB\n"
	for name, text := range files {
		dir := filepath.Join(root, filepath.Dir(name))
		if os.MkdirAll(dir, 0o700) != nil || write(dir, filepath.Base(name), text) != nil {
			t.Fatal("cannot write", name)
		}
	}
	return findMachine(filepath.Join(root, "proc"), filepath.Join(root, "cg"))
}

func TestTheTightestLimitOnTheNodeCounts(t *testing.T) {
	for name, c := range map[string]struct {
		files  map[string]string
		limits Limits
		short  bool
	}{
		"no cgroup": {map[string]string{}, Limits{4096, 4096}, false},
		"ulimit":    {map[string]string{"proc/self/limits": "Max processes             600      700      processes\n"}, Limits{4096, 300}, false},
		"version 2, on the slice above, full of cached files": {map[string]string{
			"proc/self/cgroup": "0::/slice/unit\n", "cg/slice/unit/memory.max": "max\n", "cg/slice/unit/pids.max": "1000\n", "cg/slice/unit/pids.current": "30\n",
			"cg/slice/memory.max": "1073741824\n", "cg/slice/memory.current": "1073000000\n", "cg/slice/memory.stat": "inactive_file 500000000\nactive_file 1\n",
		}, Limits{512, 500}, false},
		"version 1, in a container, nearly out of memory": {map[string]string{
			"proc/self/cgroup": "4:memory:/docker/abc\n0::/\n", "cg/memory/memory.limit_in_bytes": "536870912\n",
			"cg/memory/memory.usage_in_bytes": "530000000\n", "cg/memory/memory.stat": "total_inactive_file 1000\n",
		}, Limits{256, 4096}, true},
		"nearly out of tasks": {map[string]string{"proc/self/cgroup": "8:pids:/\n", "cg/pids/pids.max": "400\n", "cg/pids/pids.current": "350\n"}, Limits{4096, 200}, true},
	} {
		k := &Keeper{machine: machineOf(t, c.files)}
		if limits := (Limits{}).orDefaults(k.machine); limits != c.limits || k.Short() != c.short {
			t.Errorf("%s: the limits are %v, and short is %t", name, limits, k.Short())
		}
	}
}

func TestAProgramsNameCannotForgeItsFigures(t *testing.T) {
	got, ok := parseStat("7 (a) S 9 9 9 (b) S 1 7 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 3 0 100 4096 2 0")
	if want := (process{parent: 1, session: 5, threads: 3, resident: 2 * int64(os.Getpagesize())}); !ok || got != want {
		t.Errorf("got %+v", got)
	}
}
