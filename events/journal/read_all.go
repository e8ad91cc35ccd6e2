package journal

import (
	"context"
	"errors"
	"iter"
)

// End returns the cursor after everything that is stored.
func (j *Journal) End(ctx context.Context) (string, error) {
	readers, err := j.readersAt(ctx, FromNow)
	return formatCursor(readers), err
}

// ReadAll is FollowAll that ends with what was stored when it was called.
func (j *Journal) ReadAll(ctx context.Context, cursor string) (iter.Seq2[Item, error], error) {
	readers, err := j.readersAt(ctx, cursor)
	if err != nil {
		return nil, err
	}
	ends, err := j.readersAt(ctx, FromNow)
	if err != nil {
		return nil, err
	}
	return func(yield func(Item, error) bool) {
		each := j.yieldItems(ctx, readers, yield)
		for n, r := range readers {
			for m, err := range r.unreadMessages(ctx) {
				if m.position > ends[n].at {
					break
				}
				if err == nil {
					err = each(r, m)
				}
				if err != nil {
					if !errors.Is(err, errStopped) {
						yield(Item{}, err)
					}
					return
				}
			}
		}
	}, nil
}

// yieldItems returns a function that yields a reader's message, with the cursor of all the readers.
func (j *Journal) yieldItems(ctx context.Context, readers []*reader, yield func(Item, error) bool) func(*reader, message) error {
	return func(r *reader, m message) error {
		record, err := j.record(ctx, r.stream, m)
		if errors.Is(err, ErrNotFound) {
			return nil // its session has just been deleted
		} else if err != nil {
			return err
		}
		r.at = m.position
		if !yield(Item{record, formatCursor(readers)}, nil) {
			return errStopped
		}
		return nil
	}
}
