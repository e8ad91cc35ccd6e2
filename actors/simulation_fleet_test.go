package actors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/actors"
	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/providers/registry"
)

// The fleet's simulation gives one or three nodes more goals than they have room or money for, and
// kills nodes meanwhile. It judges the run by what the models and tools really did, and when.
// Nodes that act at the same instant do so in any order, so a seed does not repeat exactly.
func TestSimulationOfAFleet(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(1, *seeds/20); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			inFleet(t, pick(d, 1, 3), pick(d, 1, 3, 100), func(f *fleet) {
				n := &night{fleet: f, dice: d, goals: map[string]events.SessionCreated{}}
				n.run()
				n.audit()
			})
		})
	}
}

func inFleet(t *testing.T, size, capacity int, test func(*fleet)) {
	inLab(t, 128_000, func(l *lab) {
		f := &fleet{lab: l, size: size, capacity: capacity, limits: map[string]budget.Limit{}, rows: map[string][]write{}}
		l.models = map[string]registry.ModelConfig{l.model: {Price: &registry.PriceConfig{Input: new(1.0), Output: new(2.0)}}}
		l.disk.latency = func(events.Event) time.Duration { return 100 * time.Microsecond }
		for i := range size {
			f.join(fmt.Sprint("node", i))
		}
		defer func() {
			for _, m := range f.living() {
				m.kill()
			}
		}()
		test(f)
	})
}

// submit queues a goal, and returns its session.
func (f *fleet) submit(name string, setup events.SessionCreated, terms events.Goal) *lab {
	terms.Condition, terms.MaxTurns, terms.MaxSteps = name, 100, 2000
	setup.Model, setup.Submission = f.model, &events.Submission{Goal: terms}
	_, err := f.living()[0].supervisor.Submit(f.t.Context(), events.SessionIDFor(name), setup, time.Now())
	f.must(err)
	time.Sleep(time.Millisecond)
	return f.of(events.SessionIDFor(name))
}

func (f *fleet) viewOf(id string) events.Session {
	m := f.living()[0]
	result, err := m.supervisor.Send(f.t.Context(), id, "", session.Status{})
	f.must(err)
	m.supervisor.Explain(result.Session)
	return *result.Session
}

// await lets time pass until done, for at most two hours.
func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(2 * time.Hour); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			for _, id := range f.disk.sessions() {
				if view := f.viewOf(id); view.Status() != events.StatusAchieved {
					f.t.Logf("%s of batch %q is %s, %+v", id, view.Batch, view.Status(), view.Waiting)
				}
			}
			f.t.Fatalf("waited two hours for %s", what)
		}
	}
	synctest.Wait()
}

// night is one run.
type night struct {
	*fleet
	dice
	goals map[string]events.SessionCreated
	// capUSD is that of the batch "capped" until raisedAt, and crowd the most that may work at once in the batch "narrow".
	capUSD   float64
	raisedAt time.Time
	crowd    int
	// narrow was paused from pausedAt to resumedAt.
	pausedAt, resumedAt time.Time
	kills               int
}

func (n *night) run() {
	n.capUSD, n.crowd = 0.04+n.Float64()/50, 1+n.IntN(3)
	n.setLimit(budget.Limit{Name: "capped", MaxUSD: n.capUSD})
	n.setLimit(budget.Limit{Name: "narrow", MaxRunning: n.crowd})
	n.script()
	n.submitAll("capped", 24)
	n.submitAll("narrow", 8)
	n.submitAll("", 6)

	for range pick(n.dice, 0, 1, 3) {
		dawdle(n.dice, 15*time.Second)
		victim := pick(n.dice, n.living()...)
		victim.kill()
		n.kills++
		dawdle(n.dice, 4*time.Second)
		n.join(victim.id.Name())
	}
	n.pausedAt = time.Now()
	n.setLimit(budget.Limit{Name: "narrow", MaxRunning: n.crowd, Closed: &events.Waiting{For: events.WaitBatch}})
	dawdle(n.dice, 20*time.Second)
	n.resumedAt = time.Now()
	n.setLimit(budget.Limit{Name: "narrow", MaxRunning: n.crowd})

	n.await("the cap", func() bool {
		m := n.living()[0]
		return m.spending.Allowance(n.limitsOf(events.Payer{Batch: "capped"})).Closed != nil && m.supervisor.Activity("capped").AtWork == 0
	})
	time.Sleep(time.Minute)
	n.raisedAt = time.Now()
	n.setLimit(budget.Limit{Name: "capped", MaxUSD: 100})
	n.await("every session to rest", n.disk.atRest)
}

// script has each agent take a few slow steps, among them waits, sub-goals and provider faults. Some are sent back to work once.
func (n *night) script() {
	d, steps := dice{rand.New(rand.NewPCG(n.Uint64(), 1))}, map[string]int{}
	n.worker = func(r request) reply {
		id := sessionOf(r)
		steps[id]++
		answer := calls(callTo("bash", effect{Say: fmt.Sprint("step-", steps[id]), Write: tree{"work": fmt.Sprint(steps[id])}, Bytes: 600, Seconds: d.IntN(3)}))
		switch {
		case steps[id] > 4:
			answer = reply{Text: "done"}
		case d.oneIn(12):
			answer = calls(rawTool("wait", `{"seconds":3}`))
		case d.oneIn(12) && r.Has(`"delegate"`):
			answer = calls(delegate(subGoal{Condition: "Left."}, subGoal{Condition: "Right."}))
		case d.oneIn(25):
			answer = reply{Status: 500}
		}
		answer.Delay = time.Duration(1+d.IntN(900)) * time.Millisecond
		return answer
	}
	doubted := map[string]bool{}
	n.judge = func(r request) reply {
		if id := sessionOf(r); !doubted[id] && !r.Has("goal capped") && d.oneIn(3) {
			doubted[id], steps[id] = true, 3
			return reply{Text: "NOT MET: one more step"}
		}
		return reply{Text: "MET: it is done"}
	}
}

func (n *night) submitAll(batch string, count int) {
	var earlier []string
	for i := range count {
		setup := events.SessionCreated{Payer: events.Payer{Batch: batch}, Priority: pick(n.dice, 0, 0, 0, 1), Lineage: events.Lineage{Allowance: pick(n.dice, 0, 2)}}
		setup.Place = pick(n.dice, events.Place{}, events.Place{Repo: "app"}, events.Place{Repo: "flaky"})
		// A goal that is held at a cap keeps its workdir, so each batch has folders of its own.
		if n.oneIn(3) {
			setup.Place = events.Place{Workdir: "/" + batch + pick(n.dice, "a", "b")}
		}
		if setup.Repo != "" {
			setup.Push = pick(n.dice, "", "fix", "flaky")
		}
		if len(earlier) > 0 && n.oneIn(5) {
			setup.After = []string{pick(n.dice, earlier...)}
		}
		id := n.submit(fmt.Sprint("goal ", batch, i), setup, events.Goal{}).id
		n.goals[id], earlier = setup, append(earlier, id)
	}
}

func (n *night) audit() {
	var all []task
	for _, m := range n.nodes {
		var own []task
		for _, t := range m.ledger.tasks {
			own = append(own, *t)
		}
		n.require(peak(own) <= n.capacity, "%d sessions worked at once on %s, which has room for %d", peak(own), m.id, n.capacity)
		clones := peak(where(own, func(t task) bool { return t.kind == cloneTask }))
		n.require(clones <= actors.MaxClones(), "%d repositories were cloned at once on %s", clones, m.id)
		all = append(all, own...)
	}
	slices.SortFunc(all, func(a, b task) int { return a.began.Compare(b.began) })
	views := map[string]events.Session{}
	for _, id := range n.disk.sessions() {
		views[id] = n.viewOf(id)
		n.require(views[id].Status() == events.StatusAchieved, "%s is %s: %+v", id, views[id].Status(), views[id].Goal)
	}
	of := func(batch string) []task {
		return where(all, func(t task) bool { return views[t.session].Batch == batch })
	}

	n.require(peak(of("narrow")) <= n.crowd, "%d sessions of a batch worked at once, under a limit of %d", peak(of("narrow")), n.crowd)
	for _, t := range where(of("narrow"), isCall) {
		n.require(!t.began.After(n.pausedAt) || !t.began.Before(n.resumedAt), "a call of %s began while its batch was paused", t.session)
	}
	n.auditCap(where(of("capped"), func(t task) bool { return isCall(t) && t.began.Before(n.raisedAt) }))
	n.auditOrder(all, views)
	n.auditPushes(all, views)
}

// auditCap takes a call that was lost in a kill to have cost as much as the others did on average.
func (n *night) auditCap(calls []task) {
	spent, begun, finished := 0.0, map[string]bool{}, 0
	for _, t := range calls {
		if spent += t.usage.CostUSD; n.goals[t.session].Batch != "" { // it is no sub-goal
			begun[t.session] = true
		}
	}
	lost := len(where(calls, func(t task) bool { return t.cancelled }))
	spent += spent * float64(lost) / float64(len(calls)-lost)
	// A kill also takes what was reserved and never used.
	least := (0.9 - 0.1*float64(n.kills)) * n.capUSD
	n.require(least <= spent && spent <= 1.1*n.capUSD, "$%.4f were spent under a cap of $%.4f, with %d kills", spent, n.capUSD, n.kills)
	for id := range begun {
		if achievedAt(n.of(id)).Before(n.raisedAt) {
			finished++
		}
	}
	n.require(2*finished >= len(begun), "at the cap, only %d of the %d goals that had begun were finished", finished, len(begun))
}

// auditOrder requires that a goal begins after those that it names, and while no other is at work in its workdir.
func (n *night) auditOrder(all []task, views map[string]events.Session) {
	inWorkdir := map[string]string{}
	begun := map[string]bool{}
	for _, t := range all {
		if begun[t.session] {
			continue
		}
		begun[t.session] = true
		view := views[t.session]
		for _, earlier := range append(slices.Clone(view.After), inWorkdir[view.Workdir]) {
			n.require(earlier == "" || !t.began.Before(achievedAt(n.of(earlier))), "%s began before %s was achieved", t.session, earlier)
		}
		if view.Workdir != "" {
			inWorkdir[view.Workdir] = t.session
		}
	}
}

func isCall(t task) bool { return t.kind != cloneTask && t.kind != pushTask && t.callsModel() }

func achievedAt(l *lab) (at time.Time) {
	for e := range each[*events.GoalAchieved](l.events()) {
		at = e.Time
	}
	return at
}

func where(tasks []task, keep func(task) bool) []task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t task) bool { return !keep(t) })
}

// peak is the most sessions that had a task under way at one time.
func peak(tasks []task) (most int) {
	for _, t := range tasks {
		busy := map[string]bool{t.session: true}
		for _, other := range tasks {
			if !other.began.After(t.began) && other.ended.After(t.began) {
				busy[other.session] = true
			}
		}
		most = max(most, len(busy))
	}
	return most
}
