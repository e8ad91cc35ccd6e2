package actors

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The bubble also fails the test if a goroutine outlives its context.
func TestNoWorkWaitsForAGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGoroutines(t.Context())
		for _, n := range []int{3 * maxIdle, maxIdle / 2, 3 * maxIdle} {
			var done atomic.Int64
			for range n {
				g.Schedule(func() { time.Sleep(time.Second); done.Add(1) })
			}
			time.Sleep(time.Second)
			synctest.Wait()
			if done.Load() != int64(n) || len(g.idle) != maxIdle {
				t.Fatalf("after a second, %d of %d are done and %d goroutines are kept", done.Load(), n, len(g.idle))
			}
		}
		ran := make(chan struct{})
		t.Cleanup(func() { // after the context has ended
			synctest.Wait()
			g.Schedule(func() { close(ran) })
			<-ran
		})
	})
}
