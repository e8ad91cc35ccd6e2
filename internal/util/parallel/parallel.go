// Package parallel spreads numbered pieces of work over a few goroutines.
package parallel

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls do with each number below count, at most atOnce at a time. Once a call has
// failed or ctx has ended, no more are begun, and those that are running are waited for.
func Each(ctx context.Context, count, atOnce int, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(count, atOnce) {
		group.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < count && err == nil && running.Err() == nil; i = int(next.Add(1)) - 1 {
				err = do(i)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
