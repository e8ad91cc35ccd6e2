package repair_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

const steps = 3

// lab has goals that each make three side effects, and then wait until open is set.
type lab struct {
	*nodetest.Lab
	ledger  string
	open    atomic.Bool
	waiting atomic.Int32
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{ledger: filepath.Join(t.TempDir(), "ledger")}
	l.Lab = nodetest.New(t, func(r providertest.Request) providertest.Reply {
		body := string(r.Body)
		_, name, _ := strings.Cut(body, "Work as ")
		name, _, _ = strings.Cut(name, ".")
		for step := range steps {
			if effect := fmt.Sprintf("%s-effect-%d", name, step); !strings.Contains(body, effect) {
				command := fmt.Sprintf("echo %s >> %s; echo %[1]s > file; echo %[3]s-result-%d", effect, l.ledger, name, step)
				return providertest.Reply{Calls: []providertest.Call{{Name: "bash", Arguments: fmt.Sprintf(`{"command":%q}`, command)}}}
			}
		}
		l.waiting.Add(1)
		return providertest.Reply{Text: "done", Hang: !l.open.Load()}
	})
	l.Config.Models = map[string]registry.ModelConfig{l.Config.Model: {Price: &registry.PriceConfig{Input: new(1.0), Output: new(1.0)}}}
	l.Start()
	return l
}

func (l *lab) submit(name string) string {
	goal := events.Goal{Condition: "Work as " + name + ".", Check: "true", Evaluator: "none"}
	return must.Get(l.Submit(l.Ctx, client.Submission{ID: name, Goal: goal, NewSession: client.NewSession{Labels: map[string]string{"is": name + "-label"}}})).SessionID
}

// crash stops the node, and leaves its store as a kill would have: a copy from while it ran.
func (l *lab) crash() {
	image := l.TempDir()
	for _, folder := range []string{"positions", "rows", "jetstream"} {
		l.OK(os.CopyFS(filepath.Join(image, folder), os.DirFS(filepath.Join(l.Config.SessionDir, folder))))
	}
	l.Stop()
	l.Config.SessionDir = image
}

func (l *lab) checkEffects(count int) {
	effects := strings.Fields(string(must.Get(os.ReadFile(l.ledger))))
	if slices.Sort(effects); len(effects) != count || len(slices.Compact(slices.Clone(effects))) != count {
		l.Errorf("the side effects are %v", effects)
	}
}

func (l *lab) verified() (sessions []string, store bool) {
	for _, damage := range must.Get(l.Verify(l.Ctx, client.Verify{})).Damaged {
		if damage.SessionID == "" {
			store = true
		} else {
			sessions = append(sessions, damage.SessionID)
		}
	}
	return sessions, store
}

func TestASessionThatLostEventsIsPausedAndRepeatsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		harm     storetest.Harm
		unusable bool
	}{
		"a call in the middle": {text: "victim-effect-1", harm: storetest.Smash},
		"its last event":       {text: "victim-result-2", harm: storetest.Smash},
		"its last events":      {text: "victim-effect-1", harm: storetest.Cut},
		"all but its first":    {text: string(events.TypeGoalSet), harm: storetest.Cut},
		"its first event":      {text: "victim-label", harm: storetest.Smash, unusable: true},
		"all its events":       {text: "victim-label", harm: storetest.Cut, unusable: true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			// The bystander's events lie in the same file, and before the victim's.
			bystander := ""
			for i := 0; bystander == ""; i++ {
				if name := fmt.Sprint("bystander", i); samePartition(events.SessionIDFor(name), events.SessionIDFor("victim")) {
					l.open.Store(true)
					bystander = l.submit(name)
				}
			}
			must.Eventually(t, "the bystander to rest", func() bool { return !l.Node.Sessions.Supervisor.Holds(bystander) && l.waiting.Load() == 1 })
			l.open.Store(false)
			victim := l.submit("victim")
			must.Eventually(t, "the victim's last step", func() bool { return l.waiting.Load() == 2 })
			l.crash()
			storetest.Damage(t, l.Config.SessionDir, "JOURNAL", c.text, c.harm)
			l.open.Store(true)

			for range 2 {
				l.Restart()
				got := l.AwaitStatus(victim, events.StatusPaused, events.StatusAchieved)
				if got.Damage == "" || !c.unusable && got.Goal.PauseReason != events.PauseDamaged || got.Labels["is"] != "victim-label" {
					t.Errorf("the victim is %+v, with the goal %+v", got, got.Goal)
				}
				if sessions, store := l.verified(); !slices.Equal(sessions, []string{victim}) || !store {
					t.Errorf("verify names %v, and the store: %t", sessions, store)
				}
				if got := must.Get(l.Session(l.Ctx, bystander)); got.Status() != events.StatusAchieved || got.Damage != "" {
					t.Errorf("the bystander is %+v", got)
				}
				if l.submit("victim") != victim || must.Get(l.Session(l.Ctx, victim)).Status() != events.StatusPaused {
					t.Error("the same submission set it going again")
				}
				l.checkEffects(2 * steps)
			}
			if trouble := must.Get(l.Nodes(l.Ctx))[0].Trouble; trouble.Kind != client.TroubleDamaged || nodetest.ErrOf(l.Health(l.Ctx)) != nil {
				t.Errorf("the node's trouble is %+v, or it is not ready", trouble)
			}

			if c.unusable {
				l.Refused(nodetest.ErrOf(l.Prompt(l.Ctx, victim, client.Text("go on"))), http.StatusConflict, "damaged")
				l.OK(l.Delete(l.Ctx, victim))
				return
			}
			must.Get(l.ResumeGoal(l.Ctx, victim, events.Limits{}))
			if got := l.AwaitStatus(victim, events.StatusAchieved); got.Damage != "" {
				t.Errorf("after a resume it is still damaged: %s", got.Damage)
			}
			told := func(m events.Message) bool { return strings.Contains(m.Text(), "was damaged") }
			if !slices.ContainsFunc(must.Get(l.Messages(l.Ctx, victim, false)), told) {
				t.Error("the model was not told")
			}
		})
	}
}

func samePartition(a, b string) bool {
	const partitions = 8
	return strings.IndexByte("0123456789abcdef", a[len(a)-1])%partitions == strings.IndexByte("0123456789abcdef", b[len(b)-1])%partitions
}

func TestTheEventsBehindAGapAreKept(t *testing.T) {
	l := newLab(t)
	l.open.Store(true)
	id := l.submit("victim")
	l.AwaitStatus(id, events.StatusAchieved)
	l.Stop()
	storetest.Damage(t, l.Config.SessionDir, "JOURNAL", "victim-effect-0", storetest.Smash)
	l.Start()
	l.AwaitStatus(id, events.StatusPaused)
	kept := must.Get(filepath.Glob(filepath.Join(l.Config.SessionDir, "damaged", "*", id+".jsonl")))
	if len(kept) != 1 || !strings.Contains(string(must.Get(os.ReadFile(kept[0]))), string(events.TypeGoalAchieved)) {
		t.Errorf("the kept events are in %v", kept)
	}
}

func TestADamagedIndexLosesNoSessionAndNoWork(t *testing.T) {
	for name, harm := range map[string]storetest.Harm{"smashed": storetest.Smash, "cut": storetest.Cut} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			id := l.submit("victim")
			must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 1 })
			l.crash()
			storetest.Damage(t, l.Config.SessionDir, "INDEX", "victim-label", harm)
			l.open.Store(true)
			l.Start()
			must.Eventually(t, "the goal to go on unasked", func() bool { return must.Get(l.Stats(l.Ctx)).ByStatus[events.StatusAchieved] == 1 })
			if sessions, _ := l.verified(); len(sessions) > 0 || must.Get(l.Session(l.Ctx, id)).Damage != "" {
				t.Errorf("verify names %v", sessions)
			}
			l.checkEffects(steps)
		})
	}
}

func TestASessionThatLostAnObjectIsPaused(t *testing.T) {
	for name, harm := range map[string]storetest.Harm{"smashed": storetest.Smash, "cut": storetest.Cut} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			bystander := l.submit("bystander")
			must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 1 })
			victim := l.submit("victim")
			must.Eventually(t, "the last step", func() bool { return l.waiting.Load() == 2 })
			l.crash()
			storetest.Damage(t, l.Config.SessionDir, "OBJECTS", victim, harm)
			l.open.Store(true)
			l.Start()
			l.AwaitStatus(bystander, events.StatusAchieved, events.StatusPaused)
			if got := l.AwaitStatus(victim, events.StatusPaused, events.StatusAchieved); got.Goal.PauseReason != events.PauseDamaged {
				t.Errorf("the victim's goal is %+v", got.Goal)
			}
			l.checkEffects(2 * steps)
		})
	}
}
