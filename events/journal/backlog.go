package journal

import (
	"context"
	"errors"
	"iter"
)

// End returns the cursor behind everything that is stored.
func (j *Journal) End(ctx context.Context) (string, error) {
	lanes, err := j.lanesAt(ctx, FromNow)
	return formatCursor(lanes), err
}

// ReadAll is FollowAll that ends with what was stored when it was called.
func (j *Journal) ReadAll(ctx context.Context, cursor string) (iter.Seq2[Item, error], error) {
	lanes, err := j.lanesAt(ctx, cursor)
	if err != nil {
		return nil, err
	}
	ends, err := j.lanesAt(ctx, FromNow)
	if err != nil {
		return nil, err
	}
	return func(yield func(Item, error) bool) {
		each := j.itemize(ctx, lanes, yield)
		for n, l := range lanes {
			for m, err := range l.ahead(ctx) {
				if m.position > ends[n].at {
					break
				}
				if err == nil {
					err = each(l, m)
				}
				if err != nil {
					if !errors.Is(err, errLeft) {
						yield(Item{}, err)
					}
					return
				}
			}
		}
	}, nil
}

// itemize returns a function that yields a lane's message, with the cursor of all the lanes.
func (j *Journal) itemize(ctx context.Context, lanes []*lane, yield func(Item, error) bool) func(*lane, message) error {
	return func(l *lane, m message) error {
		record, err := j.record(ctx, l.stream, m)
		if errors.Is(err, ErrNotFound) {
			return nil // its session has just been deleted
		} else if err != nil {
			return err
		}
		l.at = m.position
		if !yield(Item{record, formatCursor(lanes)}, nil) {
			return errLeft
		}
		return nil
	}
}
