package workspace

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"harness-node/internal/util/must"
)

var rescanSeeds = flag.Int("rescan-seeds", 8, "how many random histories the quick scan is tried on")

// sink drops what is uploaded, and refuses it while down is set.
type sink struct {
	Store
	down bool
}

func (s *sink) PutObject(context.Context, string, string, []byte) error {
	if s.down {
		return errors.New("the store is down")
	}
	return nil
}

// scanned is a folder with two trackers. One follows it, and the other always walks it.
type scanned struct {
	*testing.T
	dir, outside string
	quick, full  *tracker
	random       *rand.Rand
}

func newScanned(t *testing.T, seed uint64, limits Limits) *scanned {
	s := &scanned{T: t, dir: t.TempDir(), outside: t.TempDir(), random: rand.New(rand.NewPCG(seed, 0))}
	t.Cleanup(func() { must.Do(errors.Join(removeAll(s.dir), removeAll(s.outside))) })
	for i := range 4 * leastWatched {
		must.Do(os.MkdirAll(fmt.Sprintf("%s/still/%d", s.dir, i%4), 0o755))
		must.Do(os.WriteFile(fmt.Sprintf("%s/still/%d/%d", s.dir, i%4, i), []byte{byte(i)}, 0o644))
	}
	for _, each := range []**tracker{&s.quick, &s.full} {
		*each = newTracker(blobs{objects: new(sink)}, limits, &checkpoint{files: tree{}})
	}
	s.quick.follow(s.dir)
	s.agree()
	s.agree()
	return s
}

func (s *scanned) agree() {
	s.Helper()
	must.Get(s.quick.save(s.Context(), s.dir, s.outside))
	must.Get(s.full.save(s.Context(), s.dir, s.outside))
	for p := range s.quick.saved.files.changesTo(s.full.saved.files) {
		s.Fatalf("%q is %+v by the quick scan, and %+v by the full one", p, s.quick.saved.files[p], s.full.saved.files[p])
	}
	kept, fresh := s.quick.saved, &checkpoint{files: s.quick.saved.files}
	if a, b := kept.index(), fresh.index(); a.bytes != b.bytes || a.tooLarge != b.tooLarge || !maps.Equal(a.lacking, b.lacking) || !maps.EqualFunc(a.below, b.below, maps.Equal) {
		s.Fatalf("the index is %+v, and should be %+v", a, b)
	}
	for sum := range kept.chunks() {
		if fresh.chunks()[sum].uses == 0 {
			s.Fatal("the index has a chunk that no file has")
		}
	}
}

// path is one of few, so that operations meet. One in eight lies outside the folder.
func (s *scanned) path() string {
	path := s.dir
	if s.random.IntN(8) == 0 {
		path = s.outside
	}
	for range 1 + s.random.IntN(3) {
		path += "/" + string(rune('a'+s.random.IntN(3)))
	}
	return path
}

func (s *scanned) text() []byte {
	return []byte(strings.Repeat(fmt.Sprint(s.random.IntN(10)), 1+s.random.IntN(300)))
}

// write keeps the file that is there. It neither follows a link nor waits for a pipe.
func (s *scanned) write(path string, flags int, use func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK|flags, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// change does one thing that a program might. Many fail, as on a path that is not there.
func (s *scanned) change() {
	a, b, text := s.path(), s.path(), s.text()
	put := func(file *os.File) error { _, err := file.Write(text); return err }
	changes := []func() error{
		func() error { return s.write(a, os.O_CREATE|os.O_TRUNC, put) },
		func() error { return s.write(a, os.O_CREATE|os.O_APPEND, put) },
		func() error { return errors.Join(os.MkdirAll(filepath.Dir(a), 0o755), s.write(a, os.O_CREATE, put)) },
		func() error { return os.Truncate(a, int64(len(text))) },
		func() error { return os.MkdirAll(a, 0o755) },
		func() error { return os.Remove(a) },
		func() error { return removeAll(filepath.Dir(a) + "/./" + filepath.Base(a)) }, // which opens no pipe as a folder
		func() error { return unix.Rename(a, b) },
		func() error { return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) },
		func() error { return os.Link(a, b) },
		func() error { return os.Symlink(filepath.Base(b), a) },
		func() error { return unix.Mkfifo(a, 0o644) },
		func() error { return os.Chmod(a, []fs.FileMode{0, 0o300, 0o600, 0o755, 0o755, 0o700}[len(text)%6]) },
		func() error { return os.Chtimes(a, time.Time{}, time.Unix(int64(len(text)), 0)) },
		func() error { // by a name that no scan ever sees
			passing := filepath.Dir(b) + "/./passing"
			return errors.Join(os.Mkdir(passing, 0o755), os.Link(a, passing+"/x"), s.write(passing+"/x", 0, put), os.RemoveAll(passing))
		},
		func() error {
			defer awaitClosed(a)
			return s.write(a, 0, func(file *os.File) error {
				if info, err := file.Stat(); err != nil || info.Size() == 0 {
					return err
				}
				mapped := must.Get(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED))
				mapped[0] = text[0]
				return unix.Munmap(mapped)
			})
		},
	}
	_ = changes[s.random.IntN(len(changes))]()
}

// awaitClosed returns once nothing can write a file, which a lease tells. A process that another
// test is starting has a copy of each descriptor for a moment, and the file is closed only after that.
func awaitClosed(path string) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	for {
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); !errors.Is(err, unix.EAGAIN) {
			_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // fails if there is none
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func TestTheQuickScanFindsWhatTheFullOneDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*rescanSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			if seed%2 == 0 { // without capabilities, modes bind root too
				runtime.LockOSThread()
				var none [2]unix.CapUserData
				must.Do(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
			}
			s := newScanned(t, seed, []Limits{{1 << 20, 1 << 20}, {1000, 250}}[seed/2%2])
			store := s.quick.blobs.objects.(*sink)
			for range 120 {
				for range s.random.IntN(12) {
					s.change()
				}
				switch s.random.IntN(12) {
				case 0: // whatever this finds is not kept
					_, _, _ = s.quick.scan(t.Context(), s.dir, s.outside)
				case 1:
					store.down = true
					_, _ = s.quick.save(t.Context(), s.dir, s.outside)
					store.down = false
				}
				s.agree()
			}
		})
	}
}

func TestWhatChangesDuringAQuickScanIsFoundByTheNext(t *testing.T) {
	t.Parallel()
	s := newScanned(t, 0, Limits{1 << 20, 1 << 20})
	for range 30 {
		done := make(chan struct{})
		go func() {
			defer close(done)
			for range 200 {
				s.change()
			}
		}()
		for busy := true; busy; {
			select {
			case <-done:
				busy = false
			default:
				must.Get(s.quick.save(t.Context(), s.dir, s.outside))
			}
		}
		// What is left out keeps the last version that was saved, so both have to have seen the same.
		s.full = newTracker(s.full.blobs, s.full.limits, &checkpoint{files: maps.Clone(s.quick.saved.files)})
		s.agree()
	}
}

func TestAStepVisitsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s := newScanned(t, 0, Limits{1 << 20, 1 << 20})
	if _, all := s.quick.watch.Changed(); all {
		t.Skip("this host has no watches for the temporary folder")
	}
	shell(t, s.dir, "cat still/*/*; echo more >>still/1/5; mkdir new; touch new/file")
	root := must.Get(os.OpenRoot(s.dir))
	defer root.Close()
	if got := fmt.Sprint(must.Get(s.quick.survey(t.Context(), root, nil)).found.paths()); got != "[new new/file still/1/5]" {
		t.Error("it visited", got)
	}
}

func TestAWriteThroughAMappingThatStaysOpenIsFound(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"managed", "workdir"} {
		for _, when := range []string{"a job runs", "a goal is judged"} {
			t.Run(kind+", "+when, func(t *testing.T) {
				t.Parallel()
				c := newCluster(t)
				s := start(t, c.node(), "")
				if kind == "workdir" {
					s = startIn(t, c.node(), c.project(""))
				}
				s.work("for i in $(seq 50); do echo old >file$i; done")
				baseline := s.baseline()
				file := must.Get(os.OpenFile(s.dir+"/file1", os.O_RDWR, 0))
				defer file.Close()
				mapped := must.Get(unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_WRITE, unix.MAP_SHARED))
				defer func() { must.Do(unix.Munmap(mapped)) }()
				if when == "a job runs" {
					s.call("bash", `{"command":"exec 3<>file1; touch open; sleep 60","background":true}`)
					s.work("until [ -e open ]; do sleep .01; done")
				}
				s.work("true")
				before := s.checkpoint
				copy(mapped, "new")
				if when == "a job runs" {
					if s.work("true"); s.checkpoint == before {
						t.Error("no checkpoint was made")
					}
				} else if files := s.compare(baseline).Files; len(files) != 1 {
					t.Errorf("the changes are %+v", files)
				}
			})
		}
	}
}
