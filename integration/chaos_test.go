//go:build linux

package integration

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "fixes the chaos test's faults, their victims and their lengths")
	chaosGoals  = flag.Int("goals", 18, "how many goals the chaos test submits")
	chaosFaults = flag.Int("faults", 0, "how many faults it causes (default one of each kind)")
)

// faults each strike a whole fleet. length is on either side of the time after which a node counts as dead.
var faults = map[string]func(f *fleet, victim *node, length time.Duration){
	"SIGKILL": func(_ *fleet, victim *node, length time.Duration) {
		victim.kill()
		time.Sleep(length)
	},
	"SIGSTOP": func(_ *fleet, victim *node, length time.Duration) {
		victim.freeze()
		time.Sleep(length)
		victim.thaw()
	},
	"partition": func(_ *fleet, victim *node, length time.Duration) {
		victim.isolated.Store(true)
		time.Sleep(length)
		victim.isolated.Store(false)
	},
	"wiped disk": func(f *fleet, victim *node, _ time.Duration) {
		victim.kill()
		eventually(f.t, "no dying tool writes there", func() bool { return os.RemoveAll(victim.dir) == nil })
	},
	"flipped bits": func(_ *fleet, victim *node, length time.Duration) {
		victim.kill()
		victim.flipBits(rand.New(rand.NewPCG(*chaosSeed, uint64(length))))
	},
	"full disk": func(_ *fleet, victim *node, length time.Duration) { victim.fillDisk(length) },
	"rolling restart": func(f *fleet, _ *node, _ time.Duration) {
		for _, n := range f.nodes {
			n.drain()
			n.start()
		}
	},
	"all killed": func(f *fleet, _ *node, _ time.Duration) { f.killAll() },
}

// order is a goal and a prompt to its session, with what the fleet acknowledged of them.
type order struct {
	number    int
	sessionID string
	promptSeq uint64
}

func (o *order) prompt() string { return fmt.Sprintf("A word on order %d.", o.number) }

func TestChaosWithEmbeddedNATS(t *testing.T) {
	if !*long {
		t.Skip("its elections take over a minute; pass -long")
	}
	testChaos(t, embedded)
}

func TestChaosWithExternalNATS(t *testing.T) { testChaos(t, external) }

func testChaos(t *testing.T, store store) {
	slow(t)
	faultCount := cmp.Or(*chaosFaults, len(faults))
	f := newFleet(t, store, 3, workload(300*time.Millisecond))
	f.model.Window, f.model.Advertise = workloadWindow, true
	f.mountDisks(96 + *chaosGoals)
	began := time.Now()
	orders := f.restoreNodes().injectFaults(rand.New(rand.NewPCG(*chaosSeed, 0)), faultCount)
	for _, o := range orders {
		f.awaitAchieved(o.sessionID)
	}
	t.Logf("seed %d: %d goals through %d faults in %s", *chaosSeed, len(orders), faultCount, time.Since(began).Round(time.Second))
	f.audit(orders)
}

// injectFaults causes the faults, each kind once in a round, with a share of the orders arriving around each.
func (f *fleet) injectFaults(random *rand.Rand, faultCount int) []*order {
	within := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	ctx, cancel := context.WithCancel(f.t.Context())
	var placing sync.WaitGroup
	defer placing.Wait()
	defer cancel()

	var orders []*order
	kinds := slices.Sorted(maps.Keys(faults))
	for i := range faultCount {
		if i%len(kinds) == 0 {
			random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		for len(orders) < *chaosGoals*(i+1)/faultCount {
			o, goalAfter, promptAfter := &order{number: len(orders)}, within(1500*time.Millisecond), within(4*time.Second)
			orders = append(orders, o)
			placing.Go(func() { f.sendOrder(ctx, o, goalAfter, promptAfter) })
		}
		time.Sleep(time.Second)
		kind, victim, length := kinds[i%len(kinds)], f.nodes[random.IntN(len(f.nodes))], time.Second+within(5*time.Second)
		f.t.Logf("%s fault %d: %s (node %s, %s)", time.Now().Format(time.TimeOnly), i+1, kind, victim.name, length.Round(time.Millisecond))
		faults[kind](f, victim, length)
		f.restoreNodes()
	}
	if placing.Wait(); f.t.Failed() {
		f.t.FailNow()
	}
	return orders
}

func (f *fleet) sendOrder(ctx context.Context, o *order, goalAfter, promptAfter time.Duration) {
	time.Sleep(goalAfter)
	f.retryAcrossNodes(ctx, o.number, func(ctx context.Context, n *node) error {
		submitted, err := n.Submit(ctx, workloadGoal(o.number))
		o.sessionID = submitted.SessionID
		return err
	})
	time.Sleep(promptAfter)
	f.retryAcrossNodes(client.WithKey(ctx, "prompt"), o.number+1, func(ctx context.Context, n *node) error {
		accepted, err := n.Prompt(ctx, o.sessionID, client.Text(o.prompt()))
		o.promptSeq = accepted.Seq
		return err
	})
}

// retryAcrossNodes is a careful client: after a 503 or no answer, it repeats its command at the next node.
func (f *fleet) retryAcrossNodes(ctx context.Context, first int, command func(context.Context, *node) error) {
	for i, deadline := first, time.Now().Add(patience); ctx.Err() == nil; i++ {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := command(attempt, f.nodes[i%len(f.nodes)])
		cancel()
		if err == nil {
			return
		}
		if status := client.StatusOf(err); status != 0 && status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			f.t.Errorf("a command failed with status %d: %v", status, err)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// awaitAchieved waits for a goal to be achieved. Like an operator, it resumes one that met too many crashes in a row.
func (f *fleet) awaitAchieved(id string) {
	eventually(f.t, id+" is achieved", func() bool {
		var s events.Session
		f.retryAcrossNodes(f.t.Context(), 0, func(ctx context.Context, n *node) (err error) {
			if s, err = n.Session(ctx, id); err == nil && s.Goal != nil && s.Goal.PauseReason == events.PauseCrashLoop {
				_, err = n.ResumeGoal(client.WithKey(ctx, fmt.Sprint("resume-", s.Seq)), id, events.Limits{})
			}
			return err
		})
		if s.Goal == nil || s.Goal.Paused && s.Goal.PauseReason != events.PauseCrashLoop {
			f.t.Fatalf("%s has the goal %+v", id, s.Goal)
		}
		return s.Status() == events.StatusAchieved
	})
}

func (f *fleet) audit(orders []*order) {
	t, ledger := f.t, f.ledger.effects()
	effects, unknown, counts := len(ledger), 0, map[events.Type]int{}
	for i, o := range orders {
		n := f.nodes[i%len(f.nodes)]
		journal := n.journal(o.sessionID)
		unknown += auditWorkload(n, journal, ledger)
		equal(t, o.sessionID+": the prompts", prompts(journal), []string{o.prompt()})
		if queued := eventsOfType(journal, events.TypeInputQueued); len(queued) != 1 || queued[0].Seq != o.promptSeq {
			t.Errorf("%s: the prompt was acknowledged as event %d, and is stored as %+v", o.sessionID, o.promptSeq, queued)
		}
		for _, e := range journal {
			counts[e.Body.Type()]++
		}
	}
	if len(ledger) > 0 {
		t.Errorf("no journal knows of the effects %v", ledger)
	}
	for _, n := range f.nodes {
		eventually(t, n.name+" lists every goal as achieved", func() bool {
			stats := try(n.Stats(t.Context())).in(t)
			return stats.Sessions == len(orders) && stats.ByStatus[events.StatusAchieved] == len(orders)
		})
	}
	if verified := try(f.nodes[0].Verify(t.Context(), client.Verify{})).in(t); len(verified.Damaged) > 0 {
		t.Errorf("damaged journals: %+v", verified.Damaged)
	}
	t.Logf("%d side effects, %d calls of unknown outcome, %d recoveries, %d releases, %d compactions, %d crash_loop pauses",
		effects, unknown, counts[events.TypeSessionRecovered], counts[events.TypeSessionReleased],
		counts[events.TypeHistoryCompacted], counts[events.TypeGoalPaused])
}
