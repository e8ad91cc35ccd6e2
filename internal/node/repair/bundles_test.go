package repair_test

import (
	"os"
	"testing"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// pack stores a session as one at the end of a long backlog is stored.
func (l *lab) pack() (id string) {
	first := events.Event{SessionID: events.NewSessionID(), Seq: 1, Time: time.Now().UTC(), Body: &events.SessionCreated{Format: events.FormatVersion, Model: l.Config.Model}}
	var state session.State
	l.OK(state.Apply(first))
	world := session.World{Settings: l.Config.Settings, Info: l.Node.Models.Registry.Info}
	l.OK(l.Node.Sessions.Store.Pack(l.Ctx, first, actors.EntryAtRest(&state, world)))
	return first.SessionID
}

func TestABundleIsNeitherLostNorBroughtBackToWork(t *testing.T) {
	l := newLab(t)
	kept, deleted := l.pack(), l.pack()
	file := storetest.Blocks(l.Config.SessionDir, "BUNDLES")[0]
	size := must.Get(os.Stat(file)).Size()
	l.OK(l.Delete(l.Ctx, deleted))
	lost := l.pack()
	l.Stop()
	// That takes the last bundle, and the marker of the removal of the one before.
	l.OK(os.Truncate(file, size))
	for range 2 {
		l.Restart()
		for _, id := range []string{kept, lost} {
			if got, err := l.Session(l.Ctx, id); err != nil || got.Damage != "" {
				t.Errorf("a packed session is %+v: %v", got, err)
			}
		}
		if got, err := l.Session(l.Ctx, deleted); err == nil && got.Damage == "" {
			t.Errorf("the deleted session is back: %+v", got)
		}
	}
}
