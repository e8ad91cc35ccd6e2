package actors_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// order is a command that the operator has sent.
type order struct {
	session string
	command session.Command
	// sent is the first try. acknowledged is zero if the command was refused, or its answer was not awaited.
	sent, acknowledged time.Time
	result             session.Result
}

func (s *simulation) newOrder(to *lab, command session.Command) *order {
	o := &order{session: to.id, command: command, sent: time.Now()}
	s.orders = append(s.orders, o)
	return o
}

// look replaces the node if it is dead, and gives the session's view. It then lets the
// sessions do all that takes no time, or the operator's next command would race with that.
func look(l *lab) events.Session {
	defer synctest.Wait()
	return l.until("a node", func(events.Session) bool { return true })
}

// insist sends a command until it is acknowledged or refused, as a client with an idempotency key does.
func (s *simulation) insist(to *lab, command session.Command) (accepted bool) {
	o := s.newOrder(to, command)
	for key := fmt.Sprint("key", len(s.orders)); ; {
		look(to)
		result, err := to.try(key, command)
		if err == nil {
			o.acknowledged, o.result = time.Now(), result
		}
		if err == nil || errors.As(err, new(*refusal.Error)) {
			return err == nil
		}
	}
}

// move is one thing that the operator does to a session.
type move struct {
	weight int
	play   func(s *simulation, d dice, to *lab)
}

var moves = []move{
	{10, (*simulation).say},
	{9, (*simulation).interrupt},
	{2, (*simulation).interruptCompaction},
	{2, (*simulation).forkOnce},
	{2, (*simulation).fillDisk},
	{1, func(s *simulation, _ dice, _ *lab) { s.crash() }},
	{1, func(s *simulation, _ dice, _ *lab) { s.restart() }},
	{1, func(_ *simulation, d dice, to *lab) { pick(d, to.tree()...).evict() }},
	{2, func(s *simulation, d dice, to *lab) { s.insist(to, session.PursueGoal{Goal: s.anyGoal(d)}) }},
	{2, func(s *simulation, d dice, to *lab) { s.insist(to, session.ResumeGoal{Limits: s.anyLimits(d)}) }},
	{4, func(s *simulation, d dice, to *lab) {
		s.insist(to, pick[session.Command](d, session.ResumeGoal{}, session.ClearGoal{}, session.Compact{},
			session.SetModel{ModelChanged: events.ModelChanged{Model: anyModel(d)}},
			session.Signal{SignalReceived: events.SignalReceived{Name: "ci", Text: "green"}}))
	}},
}

func anyMove(d dice) move {
	var deck []move
	for _, m := range moves {
		deck = append(deck, slices.Repeat([]move{m}, m.weight)...)
	}
	return pick(d, deck...)
}

func (s *simulation) operate(d dice) {
	goalAt := d.IntN(3)
	for i := range 3 + d.IntN(8) {
		if i == goalAt {
			s.insist(s.lab, session.PursueGoal{Goal: s.anyGoal(d)})
		}
		dawdle(d, 12*time.Second)
		to := pick(d, s.roots...)
		if approval := look(to).Approval; approval != nil && !d.oneIn(4) {
			decision := pick(d, events.DecisionApproved, events.DecisionDenied)
			s.insist(to, session.Decide{ApprovalDecided: events.ApprovalDecided{ApprovalID: approval.ID, Decision: decision}})
		} else {
			anyMove(d).play(s, d, to)
		}
	}
}

func dawdle(d dice, most time.Duration) { time.Sleep(time.Duration(1 + d.IntN(int(most)))) }

// anyGoal gives terms that no other goal of the run has, so that an old goal in a request is not taken for this one.
func (s *simulation) anyGoal(d dice) events.Goal {
	terms := events.Goal{Condition: fmt.Sprintf("Finish job %d.", len(s.orders)), Limits: s.anyLimits(d)}
	terms.Flex = pick(s.diceFor(terms.Condition), nil, new(false), new(true), new(true))
	if !d.oneIn(3) {
		terms.Check, terms.Evaluator = fmt.Sprintf("make test-%d-all", len(s.orders)), pick(d, "", "", anyModel(d), events.NoEvaluator)
		if d.oneIn(4) {
			terms.HiddenFiles = &[]events.File{hiddenTest}
		}
	}
	if d.oneIn(6) {
		terms.Protect = &[]string{"test_*.py"}
	}
	return terms
}

// anyLimits sets at most one limit, low enough to be reached.
func (s *simulation) anyLimits(d dice) (limits events.Limits) {
	switch d.IntN(7) {
	case 0:
		limits.MaxTurns = 1 + d.IntN(2)
	case 1:
		limits.MaxSteps = 3 + d.IntN(12)
	case 2:
		limits.MaxTokens = 2000 + d.IntN(30_000)
	case 3:
		limits.MaxCostUSD = 0.005 + d.Float64()/10
	case 4:
		limits.Deadline = time.Now().UTC().Add(time.Duration(3+d.IntN(40)) * time.Second)
	}
	return limits
}

func (s *simulation) say(d dice, to *lab) {
	command := prompt(fmt.Sprintf("<prompt %d>", len(s.orders)) + strings.Repeat(" a pasted line", pick(d, 0, 0, 0, 0, 300, 8000)))
	command.Delivery = pick(d, events.DeliverSteer, events.DeliverNextTurn)
	command.Model = pick(d, "", "", "", anyModel(d))
	to.require(s.insist(to, command), "a prompt was refused")
}

// interrupt stops a session in the middle of a task, its own or a sub-goal's, which chance alone
// would seldom hit. It leaves time for whatever would wrongly go on, and then often resumes.
func (s *simulation) interrupt(d dice, to *lab) {
	if look(to).State != events.StateGoalRunning {
		s.insist(to, session.PursueGoal{Goal: s.anyGoal(d)})
	}
	kind, below := pick(d, workTask, toolTask, checkTask, checkTask, checkTask, evaluationTask, evaluationTask, summaryTask, summaryTask), s.allowance > 0 && !d.oneIn(3)
	if below {
		kind = pick(d, workTask, toolTask)
	}
	working := s.watch(d, to, func(id string) bool {
		return to.of(id).running(kind) && (id == to.id && !below || below && !s.isRoot(id))
	})
	if below && d.oneIn(6) {
		s.insist(working, session.Abort{})
		return
	}
	s.insist(to, pick[session.Command](d, session.Abort{}, session.Abort{}, session.PauseGoal{}))
	if !d.oneIn(3) {
		dawdle(d, 8*time.Second)
		s.insist(to, session.ResumeGoal{})
	}
}

func (s *simulation) isRoot(id string) bool {
	return slices.ContainsFunc(s.roots, func(root *lab) bool { return root.id == id })
}

// watch waits a while for a session that is as wanted. If there is none, it gives the one in hand.
func (s *simulation) watch(d dice, inHand *lab, wanted func(id string) bool) *lab {
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); {
		if dawdle(d, 600*time.Millisecond); s.mount.dead.Load() {
			look(inHand)
		}
		ids := s.disk.sessions()
		if i := slices.IndexFunc(ids, wanted); i >= 0 {
			return s.of(ids[i])
		}
	}
	return inHand
}

// interruptCompaction asks for a compaction, and aborts it without waiting for the answer.
func (s *simulation) interruptCompaction(d dice, to *lab) {
	if look(to).State != events.StateIdle {
		s.insist(to, session.Abort{})
	}
	command := session.Compact{CompactionRequested: events.CompactionRequested{KeepTurns: 1}}
	s.newOrder(to, command)
	supervisor := s.supervisor
	go func() { _, _ = supervisor.Send(s.t.Context(), to.id, "", command) }() // any answer is possible
	dawdle(d, time.Second)
	s.insist(to, session.Abort{})
}

// forkOnce forks the first session at any of its events, and lets the fork go on beside it.
func (s *simulation) forkOnce(d dice, _ *lab) {
	if len(s.roots) > 1 {
		return
	}
	fork := s.fork(uint64(1+d.IntN(len(s.disk.journal(s.id)))), pick(d, "", anyModel(d)))
	s.roots = append(s.roots, fork)
	if !s.insist(fork, pick[session.Command](d, session.ResumeGoal{}, session.PursueGoal{Goal: s.anyGoal(d)})) {
		s.insist(fork, session.Abort{}) // so that nothing that was under way in the original stays open
	}
}

// finish plays the operator in the morning: whatever paused a goal, it is given room and resumed.
func (s *simulation) finish() {
	for _, root := range s.roots {
		for tries := 0; ; tries++ {
			view := root.idle()
			if view.Goal == nil || view.Goal.Achieved && view.Held == "" {
				break
			}
			if tries == 40 {
				s.t.Fatalf("the goal never finishes\n%s", root.trace())
			}
			if view.Goal.PauseReason == events.PauseTestsChanged {
				s.putTestsBack(root)
			}
			room := events.Limits{MaxTurns: 1000, MaxSteps: 5000, MaxTokens: 1 << 40, Deadline: time.Now().UTC().AddDate(1, 0, 0)}
			if s.priced {
				room.MaxCostUSD = 1e6
			}
			s.insist(root, session.ResumeGoal{Limits: room})
		}
	}
	s.until("every session to rest", func(events.Session) bool {
		return s.disk.atRest()
	})
}
