package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness-node/internal/util/clock"
)

const (
	// holdTime outlasts an election, so only a node that is gone lets its hold lapse.
	holdTime   = 30 * time.Second
	sweepEvery = 5 * time.Second
)

// hold takes the place of a session's entry while the session is deleted or imported,
// neither of which is one write. A held session does not exist for readers. If the hold
// lapses, any node erases the session, which ends a deletion and undoes an import.
type hold struct {
	session
	revision Revision
	until    time.Time
}

// takeHold starts or renews a hold. With over set, it succeeds only if the index is still
// at that revision.
func (j *Journal) takeHold(ctx context.Context, s session, over *Revision) (hold, error) {
	until := time.Now().Add(holdTime)
	revision, err := j.putIndexValue(ctx, s, indexValue{HeldUntil: until}, over)
	return hold{s, revision, until}, err
}

func (j *Journal) releaseHold(ctx context.Context, h hold) error {
	_, err := j.putIndexValue(ctx, h.session, indexValue{}, &h.revision)
	return err
}

// held reports whether the session is being deleted or imported. It asks the server only
// if the cache shows a hold or is still loading.
func (j *Journal) held(ctx context.Context, s session) (bool, error) {
	if !j.indexCache.mayBeHeld(s) {
		return false, nil
	}
	v, _, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
	return v.isHold(), err
}

// locateVisible is locate for readers, to whom a held session is ErrNotFound.
func (j *Journal) locateVisible(ctx context.Context, sessionID string) (session, error) {
	s, err := j.locate(sessionID)
	if err != nil {
		return s, err
	}
	held, err := j.held(ctx, s)
	if held {
		err = fmt.Errorf("session %s: %w", sessionID, ErrNotFound)
	}
	return s, err
}

// Delete removes a session's events, snapshot, objects and entry, and ends its followers.
// The session is gone with the first write; if the rest fails, some node finishes it later.
func (j *Journal) Delete(ctx context.Context, sessionID string) error {
	s, err := j.locate(sessionID)
	if err != nil {
		return err
	}
	// A bundle that stayed would bring the session back.
	if err = j.catchUpBundles(ctx); err == nil {
		err = j.unpack(ctx, s)
	}
	if err != nil {
		return err
	}
	if err = j.erase(ctx, s, nil); !full(err) {
		return err
	}
	// A store at its limit has no room for the hold, and deleting is how it gets some.
	if err := errors.Join(j.purge(ctx, s), s.index.purge(ctx, s.entrySubject())); err != nil {
		return err
	}
	return j.erase(ctx, s, nil)
}

func (j *Journal) purge(ctx context.Context, s session) error {
	if err := s.events.purge(ctx, s.eventFilter()); err != nil {
		return err
	}
	return j.purgeObjects(ctx, s)
}

// erase removes a session in three steps: it takes a hold, purges the events and objects,
// and replaces the hold by a tombstone. The hold comes first so that no reader sees half a
// session, and so that another node finishes the work if this one dies. With over set,
// erase starts only if the index is still at that revision.
func (j *Journal) erase(ctx context.Context, s session, over *Revision) error {
	h, err := j.takeHold(ctx, s, over)
	if err != nil {
		return err
	}
	if err := j.purge(ctx, s); err != nil {
		return err
	}
	// Whoever wrote over the hold did so unaware of it, and a late entry must not stay.
	if err = j.releaseHold(ctx, h); errors.Is(err, ErrFenced) {
		_, err = j.putIndexValue(ctx, s, indexValue{}, nil)
	}
	return err
}

// sweep erases the sessions whose holds lapse, until ctx ends.
func (j *Journal) sweep(ctx context.Context) {
	for clock.Sleep(ctx, sweepEvery) == nil {
		if j.options.Repairing == nil || !j.options.Repairing() {
			j.eraseLapsed(ctx, time.Now())
		}
	}
}

func (j *Journal) eraseLapsed(ctx context.Context, now time.Time) {
	for _, h := range j.indexCache.allHolds() {
		if h.until.After(now) {
			continue
		}
		if err := j.erase(ctx, h.session, &h.revision); err != nil && !errors.Is(err, ErrFenced) && ctx.Err() == nil {
			j.logger.Warn("cannot clear away a deleted session yet", "session", h.id, "error", err)
		}
	}
}
