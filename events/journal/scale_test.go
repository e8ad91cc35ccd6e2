package journal_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd"
)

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
