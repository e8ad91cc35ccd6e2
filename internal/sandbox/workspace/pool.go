package workspace

import (
	"context"
	"errors"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
)

// Store keeps checkpoints. A pool is a set of objects that sessions share, and lasts as long as any of them.
type Store interface {
	actors.Objects
	// OpenPool makes a pool with one session as its user, and LeavePool undoes that.
	OpenPool(ctx context.Context, pool, sessionID string) error
	LeavePool(ctx context.Context, pool, sessionID string) error
	// LinkObjects gives a session objects of a pool, without storing them again.
	// It fails with journal.ErrNotFound if the pool is gone.
	LinkObjects(ctx context.Context, pool, sessionID string, names []string) error
	// ShareObjects gives one session objects of another, and copies only those that are in no pool.
	ShareObjects(ctx context.Context, from, to string, names []string) error
}

// pool is a base's checkpoint in the store, which belongs to no one session.
type pool struct {
	id      string
	saved   *checkpoint
	objects []string
}

// fillPool makes a pool for a session, with the checkpoint that save stores under the pool's ID.
func (m *Manager) fillPool(ctx context.Context, sessionID string, save func(pool string) (*checkpoint, error)) (p *pool, err error) {
	id := events.NewSessionID()
	defer func() {
		if err != nil {
			_ = m.objects.LeavePool(context.WithoutCancel(ctx), id, sessionID) // else it goes with the session
		}
	}()
	if err := m.objects.OpenPool(ctx, id, sessionID); err != nil {
		return nil, err
	}
	saved, err := save(id)
	if err == nil && len(saved.layers) > 1 { // only the oldest layer of a checkpoint is shared in memory
		files := saved.tree()
		saved = &checkpoint{files: tree{}}
		err = saved.extend(ctx, m.blobs(id), files)
	}
	if err != nil {
		return nil, err
	}
	p = &pool{id: id}
	if p.saved, err = m.load(ctx, id, saved.id()); err != nil {
		return nil, err
	}
	p.objects = p.saved.objects()
	return p, m.objects.LinkObjects(ctx, id, sessionID, p.objects)
}

// link gives a session the checkpoint of a base's files. If the pool has gone with
// its last session, it stores them again.
func (m *Manager) link(ctx context.Context, sessionID string, o *offer, files string) (*checkpoint, error) {
	for {
		p := o.pool.Load()
		err := m.objects.LinkObjects(ctx, p.id, sessionID, p.objects)
		if errors.Is(err, journal.ErrNotFound) {
			if err = m.refillPool(ctx, sessionID, o, p, files); err == nil {
				continue
			}
		}
		return p.saved, err
	}
}

func (m *Manager) refillPool(ctx context.Context, sessionID string, o *offer, gone *pool, files string) error {
	if err := o.building.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.building.Release(1)
	if o.pool.Load() != gone {
		return nil
	}
	p, err := m.fillPool(ctx, sessionID, func(pool string) (*checkpoint, error) {
		t := m.newTracker(pool)
		_, err := t.save(ctx, files, m.scratchDir())
		return t.saved, err
	})
	if err == nil {
		o.pool.Store(p)
	}
	return err
}
