package journal

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// RestoreBundles stores again, from their second copies, the bundles that are among the losses,
// which are those of Affected. Nobody may be using the store.
//
// A loss can also take the marker of a bundle's removal, and so bring it back. Such a bundle has no
// copy. It is unpacked, and those of its sessions that had no events are returned: each has
// either been deleted since, or is one whose copy was never written.
func (j *Journal) RestoreBundles(ctx context.Context, losses map[string]uint64) (doubtful []string, err error) {
	b := &j.bundles
	if losses[b.name] == 0 || b.copies == nil {
		return nil, nil
	}
	if err := j.indexCache.await(ctx); err != nil {
		return nil, err
	}
	missing := map[string]message{}
	for _, m := range b.copies.read() {
		missing[m.subject] = m
	}
	var uncopied []Position
	for m, err := range b.scan(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if _, copied := missing[m.subject]; !copied {
			uncopied = append(uncopied, m.position)
		}
		delete(missing, m.subject)
	}
	for _, m := range missing {
		if m.position, err = b.put(ctx, &nats.Msg{Subject: m.subject, Data: m.data}); err != nil {
			return nil, err
		}
		j.cacheBundle(m)
	}
	for _, at := range uncopied {
		found, err := j.loadBundle(ctx, at)
		if err != nil {
			return nil, err
		}
		for _, m := range found.members {
			if _, err := m.events.last(ctx, m.eventFilter()); errors.Is(err, ErrNotFound) {
				doubtful = append(doubtful, m.id)
			} else if err != nil {
				return nil, err
			}
		}
		if err := j.unpackBundle(at); err != nil {
			return nil, err
		}
	}
	return doubtful, nil
}
