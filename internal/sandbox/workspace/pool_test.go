//go:build unix

package workspace

import (
	"errors"
	"testing"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
)

func TestTheStoreHoldsABaseOnceForAsLongAsItIsUsed(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	m, r := c.node(), Recipe{Repo: c.project("head -c 1500000 /dev/urandom >large; " + oneCommit)}
	builder := makeSession(t, m, r)
	c.store.reset()
	second := makeSession(t, m, r)
	shell(t, r.Repo, "git branch pushed")
	third := makeSession(t, m, r)
	third.step("echo work >>file")
	last := &session{t: t, id: events.NewSessionID(), place: third.place, checkpoint: third.checkpoint}
	must.Do(m.Copy(ctx, third.id, last.id, third.checkpoint))
	if more := size(c.store.bytes.Load()); more > 20_000 {
		t.Errorf("two further goals stored %s", more)
	}
	want := listing(third.dir + "/")
	must.Do(errors.Join(c.store.Delete(ctx, builder.id), c.store.Delete(ctx, second.id), c.store.Delete(ctx, third.id)))
	// This session has no events, so only a recent write tells it from an orphan.
	end := must.Get(c.store.ObjectsEnd(ctx))
	must.Do(c.store.PutObject(ctx, last.id, "output", nil))
	must.Get(c.store.RemoveOrphans(ctx, end))
	last.moveTo(c.node())
	sameFiles(t, want, listing(last.dir))

	var p *pool
	for _, o := range m.bases.offered {
		p = o.pool.Load()
	}
	if len(must.Get(c.store.ListObjects(ctx, p.id))) == 0 {
		t.Error("the sub-goal has a copy of its own")
	}
	must.Do(c.store.Delete(ctx, last.id))
	if len(must.Get(c.store.ListObjects(ctx, p.id))) > 0 {
		t.Error("the pool outlived its sessions")
	}
	later := makeSession(t, m, r)
	want = listing(later.dir + "/")
	later.moveTo(c.node())
	sameFiles(t, want, listing(later.dir))
}

func TestASetupThatFailsLeavesNothingInTheStore(t *testing.T) {
	c := newCluster(t)
	m, id := c.node(), events.NewSessionID()
	if _, err := m.Make(t.Context(), id, Recipe{Repo: c.project(oneCommit), Setup: "false"}); err == nil {
		t.Fatal("it passed")
	}
	if m.sandbox.Mode() != sandbox.ModeOn { // there is no pool then, and the clone is the session's until that is deleted
		must.Do(c.store.Delete(t.Context(), id))
	}
	if left := must.Get(c.store.RemoveOrphans(t.Context(), must.Get(c.store.ObjectsEnd(t.Context())))); left > 0 {
		t.Errorf("it left the objects of %d IDs", left)
	}
}
