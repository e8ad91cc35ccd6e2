package repair_test

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// The objects of one session fill the first file, so that the stream goes on in another.
func TestALostFileThatIsNotTheLastIsNoticed(t *testing.T) {
	for name, stop := range map[string]func(*lab){"after a stop": func(l *lab) { l.Stop() }, "after a kill": (*lab).crash} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			victim := l.submit("victim")
			must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 1 })
			filler := l.NewSession()
			l.OK(l.Node.Sessions.Store.PutObject(l.Ctx, filler, "large", make([]byte, 9<<20)))
			l.awaitLayout("OBJECTS")
			stop(l)
			l.OK(os.Remove(storetest.Blocks(l.Config.SessionDir, "OBJECTS")[0]))
			l.open.Store(true)
			l.Start()
			if got := l.AwaitStatus(victim, events.StatusPaused, events.StatusAchieved); got.Goal.PauseReason != events.PauseDamaged {
				t.Errorf("the victim's goal is %+v", got.Goal)
			}
			if sessions, store := l.verified(); !slices.Contains(sessions, victim) || !store {
				t.Errorf("verify names %v, and the store: %t", sessions, store)
			}
		})
	}
}

func TestAFileThatTheServerRemovedJustBeforeAKillIsNoDamage(t *testing.T) {
	l := newLab(t)
	id := l.submit("bystander")
	must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 1 })
	filler := l.NewSession()
	l.OK(l.Node.Sessions.Store.PutObject(l.Ctx, filler, "large", make([]byte, 20<<20)))
	layout := l.awaitLayout("OBJECTS")
	l.OK(l.Delete(l.Ctx, filler))
	l.crash()
	l.OK(os.WriteFile(l.layoutFile(), layout, 0o600))
	l.open.Store(true)
	l.Start()
	l.AwaitStatus(id, events.StatusAchieved, events.StatusPaused)
	if sessions, store := l.verified(); len(sessions) > 0 || store || must.Get(l.Nodes(l.Ctx))[0].Trouble.Kind != "" {
		t.Errorf("verify names %v, and the store: %t", sessions, store)
	}
}

func (l *lab) layoutFile() string { return l.Config.SessionDir + "/positions/.layout" }

// awaitLayout returns the node's record of its files, once that has the stream's last one.
func (l *lab) awaitLayout(stream string) (layout []byte) {
	files := storetest.Blocks(l.Config.SessionDir, stream)
	_, last, _ := strings.Cut(files[len(files)-1], "/jetstream/")
	must.Eventually(l, "the node to note its files", func() bool {
		layout, _ = os.ReadFile(l.layoutFile())
		return bytes.Contains(layout, []byte(last))
	})
	return layout
}

// An import begins with a hold, which stays in the file behind the entry that replaces it.
func TestAHoldThatDamageBringsBackErasesNothing(t *testing.T) {
	l := newLab(t)
	l.open.Store(true)
	id := l.submit("victim")
	l.AwaitStatus(id, events.StatusAchieved)
	export := must.Get(io.ReadAll(must.Get(l.Export(l.Ctx, id))))
	l.OK(l.Delete(l.Ctx, id))
	must.Get(l.Import(l.Ctx, bytes.NewReader(export)))
	l.Stop()
	storetest.Damage(t, l.Config.SessionDir, "INDEX", "held_until", func(data []byte, at int) []byte { return data[:at+70] })
	l.Start()
	if got, err := l.Session(l.Ctx, id); err != nil || got.Damage == "" {
		t.Errorf("the session is %+v: %v", got, err)
	}
}

func TestASessionThatIsCutBackKeepsWhatItSpent(t *testing.T) {
	for name, c := range map[string]struct {
		atRest bool
		harm   storetest.Harm
	}{"at rest": {true, storetest.Cut}, "at work": {false, storetest.Smash}} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.open.Store(c.atRest)
			id := l.submit("victim")
			must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 1 && l.Node.Sessions.Supervisor.Holds(id) != c.atRest })
			before := must.Get(l.Session(l.Ctx, id)).Goal.Spent
			l.crash()
			storetest.Damage(t, l.Config.SessionDir, "JOURNAL", "victim-result-0", c.harm)
			l.Start()
			after := l.AwaitStatus(id, events.StatusPaused).Goal.Spent
			if before.CostUSD == 0 || after.CostUSD < before.CostUSD*0.999 || c.atRest && after.Tokens != before.Tokens {
				t.Errorf("it had spent %+v, and now %+v", before, after)
			}
		})
	}
}

// Nothing checks the files of an external server, so verify is all that can tell.
func TestVerifyNamesASessionOfWhichOnlyTheEntryIsLeft(t *testing.T) {
	l := newLab(t)
	l.open.Store(true)
	id := l.submit("victim")
	must.Eventually(t, "it to rest", func() bool { return !l.Node.Sessions.Supervisor.Holds(id) && l.waiting.Load() == 1 })
	store := l.Node.Sessions.Store
	l.OK(store.Cut(l.Ctx, nodetest.All(store.Salvage(l.Ctx, id))))
	if sessions, _ := l.verified(); !slices.Equal(sessions, []string{id}) {
		t.Errorf("verify names %v", sessions)
	}
	if one, err := l.Verify(l.Ctx, client.Verify{SessionID: id}); err != nil || len(one.Damaged) != 1 {
		t.Errorf("asked for that session, it gives %+v: %v", one, err)
	}
}

// A sub-goal reports once, so a parent that is cut back to before that would wait for ever.
func TestAParentThatIsCutBackStillHasItsSubGoalsReport(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	parent := l.Pursue(`TOOL delegate {"goals":[{"condition":"easy"}]}`)
	report := l.AwaitEvent(parent, events.TypeChildReported).Body.(*events.ChildReported)
	l.AwaitEvent(report.Child, events.TypeParentNotified)
	l.Stop()
	storetest.Damage(t, l.Config.SessionDir, "JOURNAL", parent+".child.reported", storetest.Smash)
	l.Start()
	if got := l.AwaitStatus(parent, events.StatusPaused); got.Usage.Total()-got.OwnUsage.Total() != report.Usage.Total() {
		t.Errorf("its sub-goal used %+v, and it has %+v, of which %+v is its own", report.Usage, got.Usage, got.OwnUsage)
	}
	must.Get(l.ResumeGoal(l.Ctx, parent, events.Limits{}))
	l.AwaitStatus(parent, events.StatusAchieved)
}
