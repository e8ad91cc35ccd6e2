package actors_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

var (
	seeds     = flag.Uint64("seeds", 200, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the simulation")
)

// TestSimulation drives the real actor through random work, windows, faults,
// commands and crashes. Repeat a failure with -seed N -seeds 1.
func TestSimulation(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 10
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed)
		})
	}
}

func TestSimulationRepeats(t *testing.T) {
	for seed := range uint64(4) {
		if first, second := simulate(t, seed), simulate(t, seed); !bytes.Equal(first, second) {
			t.Errorf("seed %d gave two different journals", seed)
		}
	}
}

// dice is one stream of chance. Each party has its own, so that the order in
// which goroutines happen to run changes nothing.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// simulation is the model and the operator of one run.
type simulation struct {
	*lab
	modelDice, operator dice
	window              int
	// work is how many replies with calls are still to come.
	work, said int
	// acknowledged maps the marker of each accepted prompt to its seq.
	acknowledged map[string]uint64
	commands     int
}

func simulate(t *testing.T, seed uint64) (written []byte) {
	stream := func(n uint64) dice { return dice{rand.New(rand.NewPCG(seed, n))} }
	setup := stream(0)
	window := pick(setup, 8192, 8192, 8192, 12_000, 16_000, 32_000, 128_000, 1_000_000)
	inLab(t, window, func(l *lab) {
		s := &simulation{lab: l, modelDice: stream(1), operator: stream(2), window: window, work: 3 + setup.IntN(20), acknowledged: map[string]uint64{}}
		s.configure(setup)
		s.crashAtRandom(stream(3))
		l.boot()
		s.insist(session.Create{Setup: l.setup()})
		s.operate()
		s.finish()
		s.audit()
		for _, record := range l.disk.journal(l.id) {
			written = append(written, record.Data...)
		}
	})
	return written
}

func anyModel(d dice) string { return provider(pick(d, providertest.Wires()...)) + "/worker" }

func (s *simulation) configure(d dice) {
	s.model = anyModel(d)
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
	s.gate = func(call events.ToolCall) (string, time.Duration) {
		if bytes.Contains(call.Arguments, []byte("risky")) {
			return "risky", 20 * time.Second
		}
		return "", 0
	}
	s.worker, s.summarizer, s.judge = s.faulty(s.nextStep), s.faulty(s.nextSummary), s.faulty(s.nextVerdict)
	s.check = func() (string, bool) { return strings.Repeat("FAIL\n", 3000), s.work <= 0 }

	s.snapshotEvery = uint64(1 + d.IntN(40))
	shadow := &session.State{}
	s.disk.onSnapshot = func(live journal.Snapshot, records []journal.Record) {
		err := replayOnto(shadow, records)
		if want, _ := json.Marshal(shadow, json.Deterministic(true)); err != nil || !bytes.Equal(live.State, want) {
			s.t.Errorf("at event %d the live state differs from the replayed one (%v)", len(records), err)
		}
	}
}

func (s *simulation) crashAtRandom(d dice) {
	rate, left := pick(d, 5, 20, 100), 8
	s.fate = func(events.Event) fate {
		if left == 0 || !d.oneIn(rate) {
			return lands
		}
		left--
		return pick(d, diesBefore, diesAfter, fails)
	}
}

// faulty puts provider weather in front of a script. Every reply takes a time
// of its own, so that no two things happen at one instant.
func (s *simulation) faulty(script func() reply) func(request) reply {
	return func(request) reply {
		d, r := s.modelDice, reply{}
		if d.oneIn(7) {
			r = pick(d,
				reply{Status: 529, Error: "Overloaded"},
				reply{Status: 429, Error: "too many tokens per minute", RetryAfter: 40 * time.Second},
				reply{Status: 500, Error: "oops", InStream: true, Text: "Let me"},
				reply{Text: "Working", Calls: []providertest.Call{callTo("bash", effect{Say: "never"})}, Cut: true},
				reply{Calls: []providertest.Call{callTo("bash", effect{Say: "never"})}, Stop: providertest.Length},
				reply{Reasoning: "Hm.", Stop: providertest.Length},
				reply{},
			)
		} else {
			r = script()
		}
		r.Delay = time.Duration(1 + d.IntN(int(2*time.Second)))
		return r
	}
}

func (s *simulation) nextStep() reply {
	d := s.modelDice
	r := reply{Reasoning: pick(d, "", "Let me see."), Text: pick(d, "", " ", "On it.")}
	if d.oneIn(10) {
		r.Usage = &providertest.Usage{}
	}
	if s.work <= 0 || d.oneIn(6) {
		r.Text = "That is all for now."
		return r
	}
	s.work--
	for range pick(d, 1, 1, 1, 2, 3, 10) {
		call := s.nextCall()
		call.ID = pick(d, "", "call_0")
		r.Calls = append(r.Calls, call)
	}
	return r
}

func (s *simulation) nextCall() providertest.Call {
	d := s.modelDice
	s.said++
	e := effect{Say: fmt.Sprint(pick(d, "safe", "safe", "safe", "safe", "safe", "risky"), s.said), Seconds: d.IntN(3)}
	e.Bytes = pick(d, 0, 100, 2000, 6000, 6000, min(s.window*5, 60_000))
	e.Filler = pick(d, "", "", "\x01\n", "日本語", `"\`)
	if d.oneIn(12) {
		e.Image = 45_000
	}
	switch d.IntN(16) {
	case 0:
		return rawTool("wait", pick(d, `{"seconds":30}`, `{"signal":"ci","seconds":90}`, `{"job":"10s"}`, `{}`))
	case 1:
		return rawTool("recall", pick(d, `{"query":"safe1"}`, `{"handle":"msg_3"}`, `{"handle":"../x"}`))
	case 2, 3, 4, 5:
		return callTo("read_file", e)
	}
	return callTo("bash", e)
}

func (s *simulation) nextSummary() reply {
	good := reply{Text: strings.Repeat("A detail. ", 60)}
	return pick(s.modelDice, good, good, good, good, reply{Text: strings.Repeat("Too long. ", 1500)}, reply{Status: 400, Error: "no"})
}

func (s *simulation) nextVerdict() reply {
	if s.modelDice.oneIn(8) {
		return reply{Text: pick(s.modelDice, "Looks good!", "BLOCKED: no key")}
	}
	if s.work > 0 {
		return reply{Text: "NOT MET: work remains"}
	}
	return reply{Text: "MET: all done"}
}

// insist sends a command until it is acknowledged or refused, as a client with an idempotency key does.
func (s *simulation) insist(command session.Command) (session.Result, bool) {
	s.commands++
	for key := fmt.Sprint("key", s.commands); ; {
		s.until("a node", func(events.Session) bool { return true })
		result, err := s.try(key, command)
		if refused := errors.As(err, new(*refusal.Error)); err == nil || refused {
			return result, !refused
		}
	}
}

func (s *simulation) operate() {
	d := s.operator
	terms := events.Goal{Condition: "Finish the work.", Check: pick(d, "", "make test")}
	terms.MaxTokens, terms.MaxSteps, terms.MaxTurns = pick(d, 0, 0, 30_000), pick(d, 0, 0, 6), pick(d, 0, 0, 2)
	goalAt := d.IntN(3)
	for i := range 3 + d.IntN(10) {
		if i == goalAt {
			s.insist(session.PursueGoal{Goal: terms})
		}
		time.Sleep(time.Duration(1 + d.IntN(int(12*time.Second))))
		s.until("a node", func(events.Session) bool { return true })
		switch view := s.view(); {
		case view.Approval != nil:
			s.insist(session.Decide{ApprovalDecided: events.ApprovalDecided{ApprovalID: view.Approval.ID, Decision: pick(d, events.DecisionApproved, events.DecisionDenied)}})
		case d.oneIn(2):
			s.say(d)
		case d.oneIn(6):
			s.crash()
		case d.oneIn(6): //nolint:gocritic // a second roll
			s.restart()
		default:
			s.insist(pick[session.Command](d, session.Abort{}, session.PauseGoal{}, session.ResumeGoal{}, session.ClearGoal{}, session.Compact{},
				goalOf("Finish the work, and tidy up."), session.Signal{SignalReceived: events.SignalReceived{Name: "ci", Text: "green"}}))
		}
	}
}

func (s *simulation) say(d dice) {
	marker := fmt.Sprintf("<prompt %d>", len(s.acknowledged))
	command := prompt(marker + strings.Repeat(" a pasted line", pick(d, 0, 0, 0, 300, 8000)))
	command.Delivery = pick(d, events.DeliverSteer, events.DeliverNextTurn)
	command.Model = pick(d, "", "", "", anyModel(d))
	result, ok := s.insist(command)
	s.require(ok, "a prompt was refused")
	s.acknowledged[marker] = result.Seq
}

// finish plays the operator in the morning: whatever paused the goal, it is given room and resumed.
func (s *simulation) finish() {
	for range 40 {
		view := s.idle()
		if view.Goal == nil || view.Goal.Achieved {
			synctest.Wait()
			return
		}
		s.insist(session.ResumeGoal{Limits: events.Limits{MaxTurns: 1000, MaxSteps: 5000, MaxTokens: 1 << 40}})
	}
	s.t.Fatalf("the goal never finishes\n%s", s.trace())
}

// audit judges the run from the journal, the requests and the ledger of side effects alone.
func (s *simulation) audit() {
	all := s.events()
	for i, e := range all {
		s.require(e.Seq == uint64(i+1), "event %d has seq %d", i+1, e.Seq)
		if end, ok := e.Body.(*events.TurnEnd); ok {
			s.require(!strings.Contains(end.Error, "no request fits"), "the session died of its context at event %d", e.Seq)
		}
	}
	s.must(actors.Verify(s.t.Context(), s.mount, s.id))
	s.auditInput(all)
	s.auditEffects(all)
	s.auditLimits(all)
}

func (s *simulation) auditInput(all []events.Event) {
	deliveries, lastOf := map[uint64]int{}, map[events.Delivery]uint64{}
	var unanswered, answered []uint64
	for _, e := range all {
		switch body := e.Body.(type) {
		case *events.MessageAdded:
			if body.Input != 0 {
				kind := all[body.Input-1].Body.(*events.InputQueued).Delivery
				s.require(body.Input > lastOf[kind], "input %d was delivered out of order", body.Input)
				deliveries[body.Input]++
				lastOf[kind], unanswered = body.Input, append(unanswered, body.Input)
			} else if body.Message.Role == events.RoleAssistant {
				answered, unanswered = append(answered, unanswered...), nil
			}
		case *events.TurnEnd: // a stopped turn's prompts are only history
			unanswered = nil
		}
	}
	s.require(len(deliveries) == len(s.acknowledged), "%d prompts were acknowledged and %d delivered", len(s.acknowledged), len(deliveries))
	for marker, seq := range s.acknowledged {
		s.require(deliveries[seq] == 1, "%s was delivered %d times", marker, deliveries[seq])
		seen := slices.ContainsFunc(s.asked(events.PurposeWork), func(r request) bool { return r.Has(marker) })
		s.require(seen || !slices.Contains(answered, seq), "%s never reached the model", marker)
	}
}

func (s *simulation) auditEffects(all []events.Event) {
	approved, ran := map[string]bool{}, map[string]bool{}
	for _, e := range all {
		if decided, ok := e.Body.(*events.ApprovalDecided); ok {
			approved[decided.ApprovalID] = decided.Decision == events.DecisionApproved
		}
	}
	for i, said := range s.effects() {
		s.require(!ran[said], "%s ran twice", said)
		s.require(said != "never", "a call of a cut-off reply ran")
		s.require(!strings.HasPrefix(said, "risky") || approved[events.ApprovalID(s.id, s.ran[i].ID)], "%s ran without approval", said)
		ran[said] = true
	}
}

// auditLimits requires that no reply of a goal's own turn follows the spending of a limit.
func (s *simulation) auditLimits(all []events.Event) {
	// A call that was in flight when the limits changed began under the earlier ones.
	var limits, earlier events.Limits
	var steps, tokens int
	var inGoalTurn bool
	within := func(l events.Limits) bool { return steps < l.MaxSteps && (l.MaxTokens == 0 || tokens < l.MaxTokens) }
	for _, e := range all {
		switch body := e.Body.(type) {
		case *events.GoalSet:
			limits, steps, tokens, inGoalTurn = body.Limits, 0, 0, false
		case *events.GoalUpdated:
			limits = body.Limits
		case *events.GoalResumed:
			limits = body.Limits
		case *events.TurnEnd:
			inGoalTurn = false
		case *events.MessageAdded:
			inGoalTurn = inGoalTurn || body.Message.Origin == events.OriginGoal
			if body.Message.Role == events.RoleAssistant && inGoalTurn {
				s.require(within(limits) || within(earlier), "event %d overspends", e.Seq)
				steps, tokens = steps+1, tokens+body.Usage.Total()
			}
			earlier = limits
		case *events.GoalEval:
			tokens += body.Usage.Total()
		}
	}
}
