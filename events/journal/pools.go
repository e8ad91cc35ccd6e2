package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A pool holds objects that several sessions share. It has an ID like a session's and no events,
// and it goes with the last session that uses it.
//
// Two kinds of mark keep a session from joining a pool that is on its way out. Whoever joins first
// marks the session as a user, and then looks whether the pool is marked as open. Whoever removes
// first takes that mark away, and then looks for users. So one of them always sees the other.

// linksAtOnce bounds the objects in flight.
const linksAtOnce = 8

func openMark(pool string) object { return object{pool, kindLatest, "linked"} }

func usesMark(sessionID, pool string) object { return object{sessionID, kindUses, pool} }

// OpenPool makes a pool with one session as its user. Objects are put there as into a session.
func (j *Journal) OpenPool(ctx context.Context, pool, sessionID string) error {
	if err := j.markUser(ctx, pool, sessionID); err != nil {
		return err
	}
	return j.write(ctx, openMark(pool), strings.NewReader(""))
}

// LeavePool is for a session that has no use for a pool after all.
func (j *Journal) LeavePool(ctx context.Context, pool, sessionID string) error {
	if err := j.remove(ctx, usesMark(sessionID, pool)); err != nil {
		return err
	}
	return j.removePool(ctx, pool)
}

// LinkObjects gives a session some of a pool's objects, without storing them again. It reads them as its
// own, under the same names, and the pool stays for as long as the session. A pool that is gone is ErrNotFound.
func (j *Journal) LinkObjects(ctx context.Context, pool, sessionID string, names []string) error {
	if err := j.joinPool(ctx, pool, sessionID); err != nil {
		return err
	}
	return j.eachObject(ctx, sessionID, names, func(ctx context.Context, o object) error { return j.link(ctx, o, pool) })
}

// ShareObjects gives one session objects of another. It copies those that are not in a pool.
func (j *Journal) ShareObjects(ctx context.Context, from, to string, names []string) error {
	var mu sync.Mutex
	joins := map[string]func() error{}
	join := func(pool string) error {
		mu.Lock()
		if joins[pool] == nil {
			joins[pool] = sync.OnceValue(func() error { return j.joinPool(ctx, pool, to) })
		}
		once := joins[pool]
		mu.Unlock()
		return once()
	}
	if _, err := j.locate(from); err != nil {
		return err
	}
	return j.eachObject(ctx, to, names, func(ctx context.Context, o object) error {
		source := object{from, o.kind, o.token}
		value, m, err := j.head(ctx, source)
		if err == nil && m.pool != "" && join(m.pool) == nil {
			return j.link(ctx, o, m.pool)
		} else if err == nil && m != (manifest{}) {
			value, err = j.load(ctx, source)
		}
		if err != nil {
			return err
		}
		return j.write(ctx, o, bytes.NewReader(value))
	})
}

func (j *Journal) eachObject(ctx context.Context, sessionID string, names []string, do func(context.Context, object) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(linksAtOnce)
	for _, name := range names {
		all.Go(func() error {
			o, err := j.named(sessionID, name)
			if err == nil {
				err = do(ctx, o)
			}
			if err != nil {
				return fmt.Errorf("object %s: %w", name, err)
			}
			return nil
		})
	}
	return all.Wait()
}

func (j *Journal) link(ctx context.Context, o object, pool string) error {
	return j.replace(ctx, o, func() error { return j.putPart(ctx, o, j.subject(o), append([]byte{formLink}, pool...)) })
}

func (j *Journal) markUser(ctx context.Context, pool, sessionID string) error {
	for _, id := range []string{pool, sessionID} {
		if _, err := j.locate(id); err != nil {
			return err
		}
	}
	return j.write(ctx, usesMark(sessionID, pool), strings.NewReader(""))
}

func (j *Journal) joinPool(ctx context.Context, pool, sessionID string) error {
	if err := j.markUser(ctx, pool, sessionID); err != nil {
		return err
	}
	_, _, err := j.head(ctx, openMark(pool))
	return err
}

// closeUnused reports whether nothing uses an ID as a pool, and sees to it that nothing will.
func (j *Journal) closeUnused(ctx context.Context, pool string) (bool, error) {
	if used, err := j.isUsed(ctx, pool); used {
		return false, err
	}
	if err := j.remove(ctx, openMark(pool)); err != nil {
		return false, err
	}
	used, err := j.isUsed(ctx, pool)
	return !used, err
}

// isUsed is also true on an error.
func (j *Journal) isUsed(ctx context.Context, pool string) (bool, error) {
	_, err := j.objects.last(ctx, j.subject(usesMark("*", pool)))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return true, err
}

// removePool does nothing if the pool has a user.
func (j *Journal) removePool(ctx context.Context, pool string) error {
	s, err := j.locate(pool)
	if err != nil {
		return err
	}
	if unused, err := j.closeUnused(ctx, pool); !unused {
		return err
	}
	return j.objects.purge(ctx, j.objectFilter(s))
}

// purgeObjects removes a session's objects, and the pools that it alone used.
// A pool that a failure or a crash leaves behind is an orphan.
func (j *Journal) purgeObjects(ctx context.Context, s session) error {
	var pools []string
	marks := j.subject(usesMark(s.id, ""))
	for m, err := j.objects.next(ctx, marks+"*", 0); err == nil; m, err = j.objects.next(ctx, marks+"*", m.position) {
		pools = append(pools, strings.TrimPrefix(m.subject, marks))
	}
	if err := j.objects.purge(ctx, j.objectFilter(s)); err != nil {
		return err
	}
	for _, pool := range pools {
		_ = j.removePool(ctx, pool)
	}
	return nil
}
