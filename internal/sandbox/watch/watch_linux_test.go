package watch

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"harness-node/internal/util/must"
)

// These tests share the process's notifier, so none runs beside another.

// watched is a folder that holds sub/file and further files.
func watched(t *testing.T, files int) (s *Set, walk func()) {
	s = New(t.TempDir())
	t.Cleanup(s.stop)
	names := []string{"sub/file"}
	for i := range files {
		names = append(names, fmt.Sprint(i))
	}
	must.Do(os.Mkdir(s.dir+"/sub", 0o755))
	for _, name := range names {
		must.Do(os.WriteFile(s.dir+"/"+name, nil, 0o644))
	}
	walk = func() {
		s.AddFolder(".")
		s.AddFolder("sub")
		for _, name := range names {
			s.AddFile(name)
		}
	}
	s.Changed()
	walk()
	if _, all := s.Changed(); all {
		t.Skip("this host has no watches for the temporary folder")
	}
	return s, walk
}

func want(t *testing.T, s *Set, changed string) {
	t.Helper()
	paths, all := s.Changed()
	slices.Sort(paths)
	if got := map[bool]string{true: "all", false: fmt.Sprint(paths)}[all]; got != changed {
		t.Errorf("%s changed, not %s", got, changed)
	}
}

func TestAllHasChangedOnceTheQueueHasOverflowed(t *testing.T) {
	s, walk := watched(t, 0)
	quiet, _ := watched(t, 0)
	var limit int
	must.Get(fmt.Sscan(string(must.Get(os.ReadFile("/proc/sys/fs/inotify/max_queued_events"))), &limit))
	if limit > 100_000 {
		t.Skip("the queue is too long to fill")
	}
	kernel().mu.Lock()
	for range limit/2 + 1 { // the folder and the file each hear of it
		must.Do(os.Chmod(s.dir+"/sub/file", 0o644))
	}
	must.Do(os.WriteFile(quiet.dir+"/unheard", nil, 0o644))
	kernel().mu.Unlock()
	want(t, quiet, "all")
	want(t, s, "all")
	walk()
	must.Do(os.WriteFile(s.dir+"/sub/file", nil, 0o644))
	want(t, s, "[sub/file]")
}

func TestAFolderThatDoesNotFitTakesNoWatches(t *testing.T) {
	setBudget := func(watches int) {
		kernel().mu.Lock()
		defer kernel().mu.Unlock()
		kernel().budget = watches
	}
	s, walk := watched(t, 10)
	s.stop()
	setBudget(10)
	defer setBudget(budget())
	for range 3 {
		want(t, s, "all")
		if walk(); !kernel().hasRoom(10) {
			t.Fatal("it holds watches")
		}
	}
	setBudget(13)
	want(t, s, "all")
	walk()
	want(t, s, "[]")
}

func TestDroppingManyWatchesOverflowsNothing(t *testing.T) {
	s, _ := watched(t, 17_000)
	other, _ := watched(t, 0)
	s.stop()
	want(t, other, "[]")
}

func TestAnotherFolderInThePlaceHasAllChanged(t *testing.T) {
	s, walk := watched(t, 0)
	must.Do(os.RemoveAll(s.dir))
	must.Do(os.MkdirAll(s.dir+"/sub", 0o755))
	want(t, s, "all")
	walk()
	must.Do(os.WriteFile(s.dir+"/sub/file", nil, 0o644))
	want(t, s, "[sub/file]")
}

func TestAMountIsAChangeAndOneThatTellsNothingAlwaysIs(t *testing.T) {
	s, walk := watched(t, 0)
	if err := unix.Mount("none", s.dir+"/sub", "ramfs", 0, ""); err != nil {
		t.Skip("mounting takes root:", err)
	}
	defer func() { must.Do(unix.Unmount(s.dir+"/sub", 0)) }()
	want(t, s, "all")
	for range 2 {
		walk()
		want(t, s, "[sub]")
	}
}
