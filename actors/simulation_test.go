package actors_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// The simulation drives the real actors through random work, windows, faults,
// commands and crashes, and then judges the run. Its parts have a file each:
//
//   - model: what the models and the checks answer.
//   - operator: the commands that are sent, and when.
//   - record: what is known of a run afterwards, without asking the core.
//   - invariants, limits and stops: what must hold in every record.
//   - bill: slow commands, renewals and the flex tier, and what must hold of them.
//   - mend: requests that are refused for what they hold.
//   - reach: the situations that a default run has to come upon.
//
// To guard a new feature, have the model or the operator use it, add a function
// to invariants, and add a line to situations, so that it cannot pass for want of a case.

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the simulation")
)

const defaultSeeds = 200

// Repeat a failure with -seed N -seeds 1. With -v, the test lists what it reached.
func TestSimulation(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 10
	}
	reached := &reach{seeds: map[string]int{}}
	t.Cleanup(func() { reached.report(t) })
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			reached.add(simulate(t, seed))
		})
	}
}

// TestSimulationRepeats holds a seed to one journal, so that a failure can be run again. That
// is exact only for a lone session: several may take their turns in another order within one instant.
func TestSimulationRepeats(t *testing.T) {
	written := func(records []*record) (all []string) {
		for _, stored := range records[0].disk.journal(records[0].id) {
			all = append(all, string(stored.Data))
		}
		return append(all, "the end")
	}
	for seed, compared := *firstSeed, 0; compared < 5; seed++ {
		records := simulate(t, seed)
		if len(records) > 1 {
			continue
		}
		compared++
		first, second := written(records), written(simulate(t, seed))
		for i := range first {
			if first[i] != second[i] {
				t.Errorf("two runs of seed %d part ways:\n%.400s\n%.400s", seed, first[i], second[i])
				break
			}
		}
	}
}

// dice is one stream of chance. Each party has its own, so that the order in
// which goroutines happen to run changes nothing.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// simulation is one run.
type simulation struct {
	*lab
	seed   uint64
	window int
	priced bool
	agents map[string]*agent
	// roots are the first session and its fork, if it has one.
	roots  []*lab
	orders []*order
}

func (s *simulation) diceFor(party string) dice {
	return dice{rand.New(rand.NewPCG(s.seed, uint64(crc32.ChecksumIEEE([]byte(party)))))}
}

// simulate runs one seed, audits it, and returns the record of each session.
func simulate(t *testing.T, seed uint64) (records []*record) {
	s := &simulation{seed: seed, agents: map[string]*agent{}}
	setup := s.diceFor("setup")
	s.window = pick(setup, 8192, 8192, 8192, 12_000, 16_000, 32_000, 128_000, 1_000_000)
	inLab(t, s.window, func(l *lab) {
		l.id = events.SessionIDFor(fmt.Sprint("seed ", seed))
		s.lab, s.roots = l, []*lab{l}
		s.configure(setup)
		s.addRefusals(s.diceFor("refusals"))
		s.addBilling(s.diceFor("billing"))
		s.compareSnapshots()
		s.crashAtRandom(s.diceFor("disk"))
		l.boot()
		s.insist(l, session.Create{Setup: l.setup()})
		s.operate(s.diceFor("operator"))
		s.finish()
		records = s.records()
		audit(records)
	})
	return records
}

func anyModel(d dice) string { return provider(pick(d, providertest.Wires()...)) + "/worker" }

func (s *simulation) configure(d dice) {
	s.model = anyModel(d)
	s.allowance = pick(d, 0, 0, 0, 2, 5)
	s.snapshotEvery = uint64(1 + d.IntN(40))
	s.server.BytesPerToken = pick(d, 4, 4, 2.5, 1.4)
	s.server.MaxBytes = pick(d, 0, 0, 150_000)
	s.settings = events.Settings{
		ContextWindowTokens: pick(d, s.window, s.window, 0, 4*s.window),
		CompactionThreshold: pick(d, 0, 0, 0.3, 1),
		CompactionKeepTurns: d.IntN(4),
		CompactionModel:     pick(d, "", "", anyModel(d)),
		FallbackModels:      pick(d, nil, []string{anyModel(d)}),
	}
	s.models = map[string]registry.ModelConfig{}
	if s.priced = !d.oneIn(4); s.priced {
		for i, wire := range providertest.Wires() {
			s.models[provider(wire)+"/worker"] = registry.ModelConfig{Price: &registry.PriceConfig{Input: new(float64(1 + i)), Output: new(15.0)}}
		}
	}
	s.gate = func(call events.ToolCall) (string, time.Duration) {
		if call.Name != "delegate" && bytes.Contains(call.Arguments, []byte("risky")) {
			return "risky", 10 * time.Second
		}
		return "", 0
	}
	s.worker, s.summarizer, s.judge = s.faulty((*agent).nextStep), s.faulty((*agent).nextSummary), s.faulty((*agent).nextVerdict)
	s.checkIn = func(id string, files tree) (string, bool) { return s.agent(id).nextCheck(files) }
	s.folders.first = tree{"code.py": "broken", "test_code.py": "strict"}
}

// compareSnapshots requires that every snapshot equals the state that a replay gives.
func (s *simulation) compareSnapshots() {
	var mu sync.Mutex
	shadows := map[string]*session.State{}
	s.disk.onSnapshot = func(live journal.Snapshot, records []journal.Record) {
		mu.Lock()
		defer mu.Unlock()
		id := records[0].SessionID
		shadow := cmp.Or(shadows[id], &session.State{})
		shadows[id] = shadow
		err := replayOnto(shadow, records)
		if want, _ := shadow.Snapshot(); err != nil || !bytes.Equal(live.State, want) {
			s.t.Errorf("at event %d the live state differs from the replayed one (%v)", len(records), err)
		}
	}
}

// crashAtRandom lets appends fail or end their node. Each append takes a time of
// its own, so that sessions which work side by side write in the same order in every run.
func (s *simulation) crashAtRandom(d dice) {
	s.disk.latency = func(e events.Event) time.Duration {
		return time.Duration(1 + s.diceFor(fmt.Sprint(e.SessionID, e.Seq)).IntN(int(100*time.Microsecond)))
	}
	rate, left := pick(d, 5, 20, 100, 100), 6
	s.fate = func(events.Event) fate {
		if left == 0 || !d.oneIn(rate) {
			return lands
		}
		left--
		return pick(d, diesBefore, diesAfter, fails)
	}
}
