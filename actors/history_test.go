package actors_test

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
)

// thinking has every reply open with signed reasoning.
func thinking(script func(request) reply) func(request) reply {
	return func(r request) reply {
		answer := script(r)
		answer.Reasoning = "Let me see."
		return answer
	}
}

func TestBetweenFoldsEachRequestExtendsTheLast(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		work := thinking(steps(20, 6000))
		l.worker = func(r request) reply {
			answer := work(r)
			answer.Delay = time.Minute
			return answer
		}
		l.start()
		l.send(goalOf("twenty steps"))
		for range 4 {
			time.Sleep(150 * time.Second)
			l.crash()
		}
		l.achieved()
		breaks := 0
		for i, r := range l.requests[1:] {
			before := l.requests[i]
			if r.Purpose == string(events.PurposeEvaluation) {
				continue
			}
			l.require(r.System == before.System && slices.Equal(r.Tools, before.Tools), "request %d has another prefix", i+1)
			if n := len(before.Messages) - 1; len(r.Messages) <= n || !reflect.DeepEqual(r.Messages[:n], before.Messages[:n]) {
				breaks++
				equal(l, "what came before a break", before.Purpose, string(events.PurposeSummary))
			}
		}
		l.require(breaks > 0 && breaks == l.view().CompactionCount, "%d breaks", breaks)
	})
}

func TestARequestIsByteForByteTheSameAfterARestart(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), thinking(steps(1, 100))(request{}), reply{Hang: true})
		l.start()
		l.send(prompt("<é> \u2028 \"quoted\""))
		time.Sleep(time.Second)
		l.crash()
		l.completed()
		l.require(bytes.Equal(l.requests[1].Body, l.requests[2].Body), "the bodies differ:\n%s\n%s", l.requests[1].Body, l.requests[2].Body)
	})
}

func TestEveryCallGetsAResultAfterACrash(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "first"}), callTo("bash", effect{Say: "second", Seconds: 60}),
			callTo("read_file", effect{Say: "read again"}), callTo("bash", effect{Say: "third"})))
		l.start()
		l.send(prompt("go"))
		time.Sleep(time.Second)
		l.crash()
		l.completed()
		equal(l, "side effects", fmt.Sprint(l.effects()), "[first second]")
		for i, want := range []string{"first", "outcome is unknown", "read again", "not started"} {
			l.require(strings.Contains(l.results()[i], want), "result %d is %q", i, l.results()[i])
		}
		equal(l, "recoveries", len(bodies[*events.SessionRecovered](l)), 1)
	})
}

func TestADrainFinishesTheRunningToolAndParksTheRest(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "first", Seconds: 10}), callTo("bash", effect{Say: "second"})))
		l.start()
		l.send(prompt("go"))
		time.Sleep(time.Second)
		l.must(l.supervisor.Drain(l.t.Context()))
		equal(l, "side effects before the restart", fmt.Sprint(l.effects()), "[first]")
		l.refused(prompt("more"), refusal.Unavailable, "draining")
		l.boot()
		l.completed()
		equal(l, "results", fmt.Sprint(l.results()), "[first second]")
		equal(l, "recoveries", len(bodies[*events.SessionRecovered](l)), 0)
	})
}

func TestNoCutPartsACallFromItsResult(t *testing.T) {
	for keep := 100; keep < 3000; keep += 290 {
		onEveryWire(t, 8192, func(l *lab) {
			step := 0
			l.settings.CompactionKeepRecent = keep
			l.worker = thinking(func(request) reply {
				if step++; step > 16 {
					return reply{Text: "done"}
				}
				e := effect{Say: fmt.Sprint(step), Bytes: 900}
				return calls(callTo("read_file", e), callTo("bash", e), callTo("read_file", e))
			})
			l.require(l.achieve("sixteen steps").CompactionCount >= 2, "fewer than two folds")
		})
	}
}

func TestParallelResultsComeInCallOrderBeforeASteer(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(callTo("read_file", effect{Say: "slow", Seconds: 9}),
			callTo("read_file", effect{Say: "picture", Seconds: 5, Image: 100}), callTo("read_file", effect{Say: "quick", Seconds: 1})))
		l.start()
		began := time.Now()
		l.send(prompt("go"))
		time.Sleep(2 * time.Second)
		l.send(prompt("mind the tabs"))
		l.require(l.completed().UpdatedAt.Sub(began) < 10*time.Second, "the reads did not overlap")
		last := l.lastWork().Last()
		equal(l, "results", last.Results[0].Text+last.Results[1].Text+last.Results[2].Text, "slowpicturequick")
		l.require(last.Images == 1 && strings.HasSuffix(last.Text, "mind the tabs"), "the last message is %+v", last)
	})
}

func TestAProvidersRepeatedCallIDsDoNoHarm(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		same := func(say string) providertest.Call {
			call := callTo("bash", effect{Say: say})
			call.ID = "call_0"
			return call
		}
		l.worker = inTurn(says("done"), calls(same("a")), calls(same("b")), calls(same("c"), same("d")))
		l.achieve("four calls")
		equal(l, "results", fmt.Sprint(l.results()), "[a b c d]")
	})
}

func TestCutOffArgumentsAreNeitherRunNorReplayed(t *testing.T) {
	for _, stop := range []providertest.Stop{providertest.Length, providertest.Done} {
		inLab(t, 32_000, func(l *lab) {
			l.worker = inTurn(says("done"), reply{Calls: []providertest.Call{rawTool("bash", `{"say":"half a str`)}, Stop: stop})
			l.achieve("anything")
			equal(l, "calls run", len(l.effects()), 0)
			equal(l, "replayed arguments", l.lastWork().Messages[1].Calls[0].Arguments, "{}")
			l.require(strings.Contains(l.results()[0], "smaller"), "the result is %q", l.results()[0])
		})
	}
}

func TestACutOffAnswerIsContinued(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("the rest"), reply{Text: "the first half", Stop: providertest.Length})
		l.start()
		equal(l, "messages", l.turn("write a lot").Messages, 4)
		l.worker = func(request) reply { return reply{Text: "never enough", Stop: providertest.Length} }
		l.send(prompt("write more"))
		equal(l, "outcome", l.idle().LastTurn.Outcome, events.OutcomeError)
	})
}

func TestReasoningStaysValidThroughFoldsAndChangesOfProvider(t *testing.T) {
	inLab(t, 16_000, func(l *lab) {
		l.start()
		for range 2 {
			for _, wire := range providertest.Wires() {
				l.worker = thinking(steps(3, 3000))
				next := prompt("go on")
				next.Model = provider(wire) + "/worker"
				l.send(next)
				l.completed()
				l.crash()
			}
		}
		l.require(l.view().CompactionCount > 0, "no fold")
		l.require(l.asked(events.PurposeWork)[1].Has("Let me see."), "reasoning was not sent back")
	})
}

func TestRefusedReasoningIsDroppedOnce(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		stale := reply{Status: 400, Error: "Invalid `signature` in `thinking` block. The block is bound to a different conversation."}
		l.worker = inTurn(says("done"), thinking(steps(1, 10))(request{}), stale)
		l.achieve("anything")
		l.require(!l.lastWork().Has("Let me see."), "the reasoning was sent again")

		l.worker = func(request) reply { return stale }
		l.send(goalOf("another"))
		l.paused(events.PauseProviderError)
	})
}

func TestADrainWithNoGraceComplainsOnlyOfWorkThatItCutShort(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.start()
		l.turn("hello")
		over, cancel := context.WithCancel(l.t.Context())
		cancel()
		l.must(l.supervisor.Drain(over))

		l.boot()
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "slow", Seconds: 60})))
		l.send(prompt("go"))
		time.Sleep(time.Second)
		l.require(l.supervisor.Drain(over) != nil, "a tool was cut short in silence")
	})
}
