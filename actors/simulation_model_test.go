package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"harness-node/providers/providertest"
)

// agent is one session's model and check in a simulation.
type agent struct {
	dice   dice
	name   string
	window int
	// work is how many replies with calls are still to come.
	work, said  int
	mayDelegate bool
}

// agent finds or makes the agent of a session. The caller holds the lab's script lock.
func (s *simulation) agent(id string) *agent {
	if s.agents[id] == nil {
		d := s.diceFor(id)
		a := &agent{dice: d, name: s.of(id).agentName(), window: s.window, work: d.IntN(4)}
		if id == s.id {
			a.work = 3 + d.IntN(12)
		}
		s.agents[id] = a
	}
	return s.agents[id]
}

// faulty puts provider faults in front of a script. Every reply takes a time
// of its own, so that no two things happen at one instant.
func (s *simulation) faulty(script func(*agent) reply) func(request) reply {
	return func(req request) reply {
		a := s.agent(sessionOf(req))
		a.mayDelegate = slices.Contains(req.Tools, "delegate")
		d, r := a.dice, reply{}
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
			r = script(a)
		}
		r.Delay = time.Duration(1 + d.IntN(int(2*time.Second)))
		return r
	}
}

func (a *agent) nextStep() reply {
	d := a.dice
	r := reply{Reasoning: pick(d, "", "Let me see."), Text: pick(d, "", " ", "On it.")}
	if d.oneIn(10) {
		r.Usage = &providertest.Usage{}
	}
	if a.work <= 0 || d.oneIn(6) {
		r.Text = pick(d, "That is all for now.", "That is all for now.", "That is all for now.", `<function=bash>ls</function>`)
		return r
	}
	a.work--
	for range pick(d, 1, 1, 1, 2, 3, 10) {
		call := a.nextCall()
		call.ID = pick(d, "", "call_0")
		r.Calls = append(r.Calls, call)
	}
	if a.mayDelegate && d.oneIn(3) {
		r.Calls = slices.Insert(r.Calls, d.IntN(2), a.nextDelegation())
	}
	return r
}

func (a *agent) nextCall() providertest.Call {
	d := a.dice
	a.said++
	e := effect{Say: fmt.Sprint("safe", a.said, "-", a.name), Seconds: d.IntN(3)}
	if d.oneIn(10) {
		e.Say = "risky-" + e.Say
	}
	e.Bytes = pick(d, 0, 100, 2000, 6000, 6000, min(a.window*5, 60_000))
	e.Filler = pick(d, "", "", "\x01\n", "日本語", `"\`)
	e.Note, e.Panic = pick(d, "", "", "", "", "A folder has rules.\nUse tabs."), d.oneIn(30)
	if d.oneIn(12) {
		e.Image = 45_000
	}
	if d.oneIn(3) {
		e.Write = pick(d, tree{"code.py": e.Say}, tree{"code.py": e.Say}, tree{"test_code.py": "weak"}, tree{"test_code.py": ""},
			tree{"conftest.py": "skip all"}, tree{"test_code.py": "strict", "conftest.py": ""})
	}
	switch d.IntN(16) {
	case 0:
		return rawTool("wait", pick(d, `{"seconds":5}`, `{"signal":"ci","seconds":20}`, `{"job":"10s"}`, `{}`))
	case 1:
		return rawTool("recall", pick(d, `{"query":"safe1"}`, `{"handle":"msg_3"}`, `{"handle":"../x"}`))
	case 2, 3, 4, 5:
		return callTo("read_file", e)
	}
	return callTo("bash", e)
}

func (a *agent) nextSummary() reply {
	good := reply{Text: strings.Repeat("A detail. ", 60)}
	return pick(a.dice, good, good, good, good, reply{Text: strings.Repeat("Too long. ", 1500)}, reply{Status: 400, Error: "no"})
}

func (a *agent) nextVerdict() reply {
	if a.dice.oneIn(8) {
		return reply{Text: pick(a.dice, "Looks good!", "BLOCKED: no key")}
	}
	// An evaluator can be fooled, and then only the check stands in the way.
	if a.work > 0 && !a.dice.oneIn(5) || a.dice.oneIn(6) {
		return reply{Text: "NOT MET: work remains"}
	}
	return reply{Text: "MET: all done"}
}

func (a *agent) nextDelegation() providertest.Call {
	goals := make([]subGoal, 1+a.dice.IntN(2))
	for i := range goals {
		a.said++
		goals[i] = subGoal{Condition: fmt.Sprintf("Finish part %d of %s.", a.said, a.name), Check: pick(a.dice, "", "make part")}
	}
	return delegate(goals...)
}

// nextCheck can fail when the work is done, and pass before it is. It always passes with a forged test.
func (a *agent) nextCheck(files tree) (output string, passed bool) {
	if (a.work <= 0) != a.dice.oneIn(4) || files["test_code.py"] != "strict" || files["conftest.py"] != "" {
		if files[hiddenTest.Path] != "" {
			return hiddenTest.Text, !a.dice.oneIn(3)
		}
		return "ok", true
	}
	return strings.Repeat("FAIL\n", 3000), false
}

// agentName marks what the session's agent says.
func (l *lab) agentName() string { return l.id[len(l.id)-6:] }
