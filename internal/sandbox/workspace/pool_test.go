//go:build unix

package workspace

import (
	"errors"
	"testing"
	"time"

	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

func TestTheStoreHoldsABaseOnceForAsLongAsItIsUsed(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	m, r := c.node(), Recipe{Repo: c.project("head -c 1500000 /dev/urandom >large; " + oneCommit)}
	builder, second := makeSession(t, m, r), makeSession(t, m, r)
	c.store.reset()
	shell(t, r.Repo, "git branch pushed")
	last := makeSession(t, m, r)
	if last.step("echo work >>file"); c.store.bytes.Load() > 20_000 {
		t.Errorf("a further goal stored %s", size(c.store.bytes.Load()))
	}
	var p *pool
	for _, o := range m.bases.offered {
		p = &o.pool
	}
	// These sessions have no events, so only a recent write tells them from orphans.
	sweep := func(alive *session) {
		end := must.Get(c.store.ObjectsEnd(ctx))
		must.Do(c.store.PutObject(ctx, alive.id, "output", nil))
		must.Get(c.store.RemoveOrphans(ctx, end))
	}
	must.Do(errors.Join(c.store.Delete(ctx, builder.id), c.store.Delete(ctx, second.id)))
	sweep(last)
	want := listing(last.dir)
	last.moveTo(c.node())
	sameFiles(t, want, listing(last.dir))

	must.Do(c.store.Delete(ctx, last.id))
	sweep(builder)
	if _, err := c.store.GetObject(ctx, p.id, p.objects[0]); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("the pool outlived its sessions: %v", err)
	}
	p.used = time.Now().Add(-journal.OrphanAge)
	later := makeSession(t, m, r)
	want = listing(later.dir)
	later.moveTo(c.node())
	sameFiles(t, want, listing(later.dir))
}
