package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// OrphanAge is the least time between the position that RemoveOrphans is given, and the call.
const OrphanAge = 30 * time.Minute

// ObjectsEnd returns the position of the last object that is stored.
func (j *Journal) ObjectsEnd(ctx context.Context) (Position, error) {
	state, err := j.objects.state(ctx, "")
	return Position(state.LastSeq), err
}

// RemoveOrphans deletes the objects of sessions that never came to be, as when a node died
// in a clone, a fork or an import, and the pools that no session uses. It returns how many there were.
//
// A session's objects are stored before its events, so one that is being made looks the
// same. The caller therefore names a position that ObjectsEnd gave before any work that
// is still under way began. A session with a later object is left alone.
func (j *Journal) RemoveOrphans(ctx context.Context, upTo Position) (removed int, err error) {
	if err := j.indexCache.await(ctx); err != nil {
		return 0, err
	}
	state, err := j.objects.state(ctx, j.objects.root+">")
	if err != nil {
		return 0, err
	}
	seen := map[string]bool{}
	for subject := range state.Subjects {
		id, _, _ := strings.Cut(strings.TrimPrefix(subject, j.objects.root), ".")
		s, malformed := j.locate(id)
		if malformed != nil || seen[id] || j.indexCache.listed(s.key) {
			continue
		}
		seen[id] = true
		orphaned, err := j.orphaned(ctx, s, upTo)
		if orphaned {
			removed++
			// The bound spares what a new attempt at the same session stores meanwhile.
			err = j.objects.purge(ctx, j.objectFilter(s), jetstream.WithPurgeSequence(uint64(upTo)+1))
		}
		if err != nil {
			return removed, err
		}
	}
	return removed, nil
}

func (j *Journal) orphaned(ctx context.Context, s session, upTo Position) (bool, error) {
	last, err := j.objects.last(ctx, j.objectFilter(s))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil || last.position > upTo {
		return false, err
	}
	_, needed, err := j.lookUp(ctx, s)
	if needed || err != nil {
		return false, err
	}
	return j.closeUnused(ctx, s.id)
}
