package resources

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// startTimes runs commands that take the given times, and returns when each began.
func startTimes(t *testing.T, turns *Turns, lengths ...time.Duration) []time.Duration {
	began, starts := time.Now(), make([]time.Duration, len(lengths))
	var all sync.WaitGroup
	for i, length := range lengths {
		all.Go(func() {
			done, err := turns.Take(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			starts[i] = time.Since(began)
			time.Sleep(length)
			done()
			done()
		})
		synctest.Wait()
	}
	all.Wait()
	time.Sleep(time.Second) // for the last timer
	return starts
}

func TestCommandsTakeTurns(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	for name, c := range map[string]struct {
		most           int
		shortFor       time.Duration
		lengths, wants []time.Duration
	}{
		"in order, up to the maximum":        {2, 0, []time.Duration{s, 5 * s, 2 * s, s}, []time.Duration{0, 0, s, 3 * s}},
		"one at a time during a shortage":    {8, time.Hour, []time.Duration{s, s, s}, []time.Duration{0, s, 2 * s}},
		"one by one when a shortage is over": {8, 950 * ms, []time.Duration{9 * s, s, s}, []time.Duration{0, s, 1100 * ms}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				until := time.Now().Add(c.shortFor)
				turns := NewTurns(c.most, func() bool { return time.Now().Before(until) })
				if got := startTimes(t, turns, c.lengths...); !slices.Equal(got, c.wants) {
					t.Errorf("they began at %v, want %v", got, c.wants)
				}
			})
		})
	}
}

func TestACommandThatGivesUpWaitingLosesNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := NewTurns(1, new(atomic.Bool).Load)
		done, _ := turns.Take(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := turns.Take(ctx); err == nil {
			t.Fatal("two ran at once")
		}
		done()
		if got := startTimes(t, turns, time.Second, time.Second); !slices.Equal(got, []time.Duration{0, time.Second}) {
			t.Errorf("they began at %v", got)
		}
	})
}
