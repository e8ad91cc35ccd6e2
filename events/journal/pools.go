package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A pool holds objects that several sessions share. It has an ID like a session's and no events,
// so RemoveOrphans takes it once no session links to it and nothing has been written to it for a while.
const (
	// OrphanAge is the least time between the position that RemoveOrphans is given, and the call.
	OrphanAge = 30 * time.Minute

	// linksAtOnce bounds the writes in flight.
	linksAtOnce = 8
)

// LinkObjects gives a session some of a pool's objects, without storing them again. It reads them
// as its own, under the same names, and the pool stays for as long as the session.
//
// It also writes to the pool. The links are sound only if that comes within OrphanAge of the write
// before, since the pool could otherwise be on its way out. The caller has to see to that.
func (j *Journal) LinkObjects(ctx context.Context, pool, sessionID string, names []string) error {
	for _, id := range []string{pool, sessionID} {
		if _, err := j.locate(id); err != nil {
			return err
		}
	}
	for _, mark := range []object{{sessionID, kindUses, pool}, {pool, kindLatest, "linked"}} {
		if err := j.write(ctx, mark, strings.NewReader("")); err != nil {
			return err
		}
	}
	links, ctx := errgroup.WithContext(ctx)
	links.SetLimit(linksAtOnce)
	for _, name := range names {
		links.Go(func() error {
			o, err := j.named(sessionID, name)
			if err != nil {
				return err
			}
			return j.replace(ctx, o, func() error { return j.putPart(ctx, o, j.subject(o), append([]byte{formLink}, pool...)) })
		})
	}
	return links.Wait()
}

// isUsed reports whether any session links to a pool.
func (j *Journal) isUsed(ctx context.Context, pool string) (bool, error) {
	_, err := j.objects.last(ctx, j.subject(object{"*", kindUses, pool}))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return true, err
}
