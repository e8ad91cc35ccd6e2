package journal

import (
	"context"
	"errors"
	"iter"
)

// End returns the cursor after everything that is stored.
func (j *Journal) End(ctx context.Context) (string, error) {
	bookmarks, err := j.bookmarksAt(ctx, FromNow)
	return formatCursor(bookmarks), err
}

// ReadAll is FollowAll that ends with what was stored when it was called.
func (j *Journal) ReadAll(ctx context.Context, cursor string, options ...ReadOption) (iter.Seq2[Item, error], error) {
	bookmarks, err := j.bookmarksAt(ctx, cursor)
	if err != nil {
		return nil, err
	}
	ends, err := j.bookmarksAt(ctx, FromNow)
	if err != nil {
		return nil, err
	}
	return func(yield func(Item, error) bool) {
		each := j.yieldItems(ctx, bookmarks, options, yield)
		for n, b := range bookmarks {
			for m, err := range b.unreadMessages(ctx) {
				if m.position > ends[n].at {
					break
				}
				if err == nil {
					err = each(b, m)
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

// yieldItems returns a function that moves a bookmark to a message and yields it. The
// item's cursor holds all the bookmarks.
func (j *Journal) yieldItems(ctx context.Context, bookmarks []*bookmark, options []ReadOption, yield func(Item, error) bool) func(*bookmark, message) error {
	return func(b *bookmark, m message) error {
		record, err := j.record(ctx, b.stream, m, options...)
		if errors.Is(err, ErrNotFound) {
			return nil // its session has just been deleted
		} else if err != nil {
			return err
		}
		b.at = m.position
		if !yield(Item{record, formatCursor(bookmarks)}, nil) {
			return errStopped
		}
		return nil
	}
}
