package journal_test

import (
	"flag"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/natsd"
)

var storedSessions = flag.Int("sessions", 0, "measure a restart with this many stored sessions")

// openAlone opens a store as a lone node does.
func openAlone(t testing.TB, dir string, syncAlways bool) (j *journal.Journal, stop func()) {
	link, err := natsd.Start(t.Context(), natsd.Options{Dir: dir, SyncAlways: syncAlways})
	check(t, err)
	j, err = journal.Open(t.Context(), link.Conn, journal.Options{})
	check(t, err)
	return j, func() { j.Close(); link.Close() }
}

// inParallel runs n steps on so many workers, each of which has a step function of its own.
func inParallel(t testing.TB, workers, n int, newStep func() func() error) {
	var group errgroup.Group
	var begun atomic.Int64
	for range workers {
		group.Go(func() (err error) {
			for step := newStep(); err == nil && begun.Add(1) <= int64(n); {
				err = step()
			}
			return err
		})
	}
	check(t, group.Wait())
}

func BenchmarkAppend(b *testing.B) {
	text := bulky(800) // the event is about 1 KB
	for _, always := range []bool{true, false} {
		for _, sessions := range []int{1, 64} {
			b.Run(fmt.Sprintf("always=%t/sessions=%d", always, sessions), func(b *testing.B) {
				j, stop := openAlone(b, b.TempDir(), always)
				defer stop()
				b.ReportAllocs()
				b.ResetTimer()
				inParallel(b, sessions, b.N, func() func() error {
					w := &writer{id: events.NewSessionID()}
					return func() error { return w.append(b.Context(), j, text) }
				})
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "appends/s")
			})
		}
	}
}

func heapMiB() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc >> 20
}

func TestARestartWithManyStoredSessions(t *testing.T) {
	if *storedSessions == 0 {
		t.Skip("needs -sessions")
	}
	dir, ctx, text := t.TempDir(), t.Context(), bulky(800)
	j, stop := openAlone(t, dir, false)
	inParallel(t, 32, *storedSessions, func() func() error {
		return func() (err error) {
			w := &writer{id: events.NewSessionID()}
			for w.seq < 3 && err == nil {
				err = w.append(ctx, j, text)
			}
			e := idle(w.id)
			e.Session.CreatedAt, e.Session.Goal = time.Now(), &events.GoalStatus{Goal: events.Goal{Condition: text[:200]}, Achieved: true}
			if err == nil {
				_, err = j.PutEntry(ctx, e, 0)
			}
			return err
		}
	})
	stop()

	before, last := heapMiB(), time.Now()
	lap := func(what string) {
		t.Logf("%s: %v", what, time.Since(last).Round(100*time.Microsecond))
		last = time.Now()
	}
	j, stop = openAlone(t, dir, true)
	defer stop()
	lap("ready")
	check(t, (&writer{id: events.NewSessionID()}).append(ctx, j, text))
	lap("first append")
	counts, err := j.Counts(ctx)
	if check(t, err); counts[events.StatusAchieved] != *storedSessions {
		t.Errorf("the counts are %v", counts)
	}
	lap("index loaded")
	var page journal.Page
	for range 3 {
		page, err = j.List(ctx, journal.Query{Cursor: page.Next})
		check(t, err)
		lap(fmt.Sprintf("a page of %d", len(page.Entries)))
	}
	t.Logf("heap, the server's included: %d MiB", heapMiB()-before)
	time.Sleep(15 * time.Second) // the server's read caches last 10 s
	t.Logf("heap at rest: %d MiB", heapMiB()-before)
}
