package journal

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// freshenWithin keeps lists coming, from memory, while a stream has no leader.
const freshenWithin = 500 * time.Millisecond

// CatchUp returns once this node's copy of the index has every write that was acknowledged
// before the call, through any node. The marks of those writes can then be taken.
func (j *Journal) CatchUp(ctx context.Context) error {
	if err := j.indexCache.await(ctx); err != nil {
		return err
	}
	// In this order, a session that is being unpacked is found in one of the two.
	if err := j.catchUpBundles(ctx); err != nil {
		return err
	}
	return j.catchUpIndex(ctx)
}

// Freshen is CatchUp for a reader to whom an answer that trails is better than none.
func (j *Journal) Freshen(ctx context.Context) { j.freshen(ctx, j.CatchUp) }

func (j *Journal) freshen(ctx context.Context, catchUp func(context.Context) error) {
	if !j.options.Alone {
		ctx, cancel := context.WithTimeout(ctx, freshenWithin)
		defer cancel()
		_ = catchUp(ctx) // the tails will bring the rest
	}
}

// catchUpIndex reads ahead of the tails, whose values are then known already.
func (j *Journal) catchUpIndex(ctx context.Context) error {
	if j.options.Alone {
		return nil
	}
	var group errgroup.Group
	for _, p := range j.partitions {
		group.Go(func() error {
			for m, err := range p.index.scan(ctx, Position(j.indexCache.seenIn(p.number))) {
				if err != nil {
					return err
				}
				j.cacheIndexValue(p, m, j.indexCache.applyAhead)
			}
			return nil
		})
	}
	return group.Wait()
}

func (j *Journal) catchUpBundles(ctx context.Context) error {
	if j.options.Alone {
		return nil
	}
	return j.readBundles(ctx)
}

func (j *Journal) readBundles(ctx context.Context) error {
	for m, err := range j.bundles.scan(ctx, j.indexCache.bundlesSeen()) {
		if err != nil {
			return err
		}
		j.cacheBundle(m)
	}
	return nil
}

// Fresh is All, with what has been written through other nodes up to now. See Freshen.
func (t *Table[Row]) Fresh(ctx context.Context) map[string]*Row {
	t.journal.freshen(ctx, func(ctx context.Context) error {
		for m, err := range t.stream.scan(ctx, Position(t.seen.Load())) {
			if err != nil {
				return err
			}
			_ = t.keep(m) // the tail reports a damaged row
		}
		return nil
	})
	return t.All()
}
