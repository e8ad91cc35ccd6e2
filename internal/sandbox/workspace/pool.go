package workspace

import (
	"context"
	"errors"
	"time"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
)

// Store keeps checkpoints.
type Store interface {
	actors.Objects
	// LinkObjects gives a session objects of a pool, without storing them again. The links are
	// sound only if the pool was last written to, or linked to, within journal.OrphanAge.
	LinkObjects(ctx context.Context, pool, sessionID string, names []string) error
}

// poolIdle is how long after its last use a pool is still linked to. It leaves a wide margin.
const poolIdle = journal.OrphanAge / 2

// pool is a base's checkpoint in the store, which belongs to no one session.
type pool struct {
	id, checkpoint string
	objects        []string
	// used is no later than the last write to it.
	used time.Time
}

// idle goes by both clocks, since one stops while the machine sleeps and the other can be set.
func (p pool) idle() time.Duration { return max(time.Since(p.used), time.Since(p.used.Round(0))) }

// link gives a session the checkpoint of a base's files, and stores that first if need be.
// So a base that only one session uses costs no pool, and is deleted with that session.
func (m *Manager) link(ctx context.Context, sessionID string, o *offer, files string) (*checkpoint, error) {
	if err := o.building.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	id, err := m.linkPool(ctx, sessionID, &o.pool, files)
	if o.building.Release(1); err != nil {
		return nil, err
	}
	return m.load(ctx, sessionID, id)
}

func (m *Manager) linkPool(ctx context.Context, sessionID string, p *pool, files string) (checkpoint string, err error) {
	if p.id == "" || p.idle() > poolIdle {
		if *p, err = m.fillPool(ctx, files); err != nil {
			return "", err
		}
	}
	began := time.Now()
	if err := m.objects.LinkObjects(ctx, p.id, sessionID, p.objects); err != nil {
		return "", err
	}
	if p.idle() > poolIdle*3/2 {
		return "", errors.New("the store took too long to share the repository's files")
	}
	p.used = began
	return p.checkpoint, nil
}

func (m *Manager) fillPool(ctx context.Context, files string) (pool, error) {
	p := pool{id: events.NewSessionID()}
	t := m.newTracker(p.id)
	if _, err := t.save(ctx, files, m.scratchDir()); err != nil {
		return pool{}, err
	}
	p.checkpoint, p.used = t.saved.id(), time.Now()
	var err error
	if p.objects, err = Needs(ctx, m.objects, p.id, []string{p.checkpoint}); err != nil {
		return pool{}, err
	}
	return p, nil
}
