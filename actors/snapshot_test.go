package actors_test

import (
	"bytes"
	"testing"

	"harness-node/actors"
	"harness-node/events/journal"
)

func TestOnlyASnapshotOfThisVersionIsUsedOrVerified(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.snapshotEvery = 1
		l.start()
		l.chat(2, 10)
		l.kill()
		taken := l.disk.snapshots[l.id]
		stamp, state, _ := bytes.Cut(taken.State, []byte("\n"))
		lacksAField := bytes.Replace(state, []byte(`"steps":2`), []byte(`"steps":0`), 1)

		for name, c := range map[string]struct {
			stamp   string
			steps   int
			damaged bool
		}{
			"no stamp":      {"", 2, false},
			"another stamp": {"state 1 0000000000000000\n", 2, false},
			"this stamp":    {string(stamp) + "\n", 0, true},
		} {
			l.disk.snapshots[l.id] = journal.Snapshot{Position: taken.Position, State: append([]byte(c.stamp), lacksAField...)}
			store := &mount{disk: l.disk}
			loaded, err := actors.Load(t.Context(), store, l.id)
			l.must(err)
			equal(l, "steps with "+name, loaded.Steps, c.steps)
			equal(l, "damage with "+name, actors.Verify(t.Context(), store, l.id) != nil, c.damaged)
		}
	})
}
