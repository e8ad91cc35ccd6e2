package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
)

func TestAGoalRidesOutATwoHourOutage(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		over := time.Now().Add(2 * time.Hour)
		l.worker = inTurn(func(request) reply {
			if time.Now().Before(over) {
				return reply{Status: 529, Error: "Overloaded"}
			}
			return reply{Text: "done"}
		}, calls(callTo("bash", effect{Say: "once"})))
		l.start()
		l.send(goalOf("anything"))
		time.Sleep(time.Hour)
		l.crash()
		view := l.view()
		l.require(view.Goal.Waiting && view.Waiting.For == events.WaitProvider, "the session shows %+v", view.Waiting)
		l.require(l.achieved().UpdatedAt.Sub(over) <= 5*time.Minute, "it came back late")
		l.require(len(l.requests) < 40, "%d requests", len(l.requests))
		equal(l, "side effects", fmt.Sprint(l.effects()), "[once]")
		l.require(!l.lastWork().Has("Overloaded"), "an error reached the model")
	})
}

func TestAQuotaIsWaitedOutWithOneNotice(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), reply{Status: 429, Error: "rate limited", RetryAfter: time.Hour})
		l.start()
		l.send(goalOf("anything"))
		time.Sleep(59 * time.Minute)
		equal(l, "requests", len(l.asked(events.PurposeWork)), 1)
		equal(l, "sessions in memory", l.supervisor.Held(), 0)
		l.achieved()
		equal(l, "notices", len(bodies[*events.GoalStalled](l)), 1)
	})
}

func TestAnOutageEndsAtTheDeadlineOrAPromptsPatience(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Status: 503, Error: "down"} }
		l.start()
		deadline := time.Now().Add(10 * time.Minute)
		l.send(limited(events.Limits{Deadline: deadline}))
		l.require(l.paused(events.PauseBudget).UpdatedAt.Sub(deadline) < time.Second, "the pause came late")
		l.send(prompt("hello"))
		equal(l, "outcome", l.idle().LastTurn.Outcome, events.OutcomeError)
	})
}

func TestAPermanentErrorPausesAtOnce(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Status: 401, Error: "invalid key"} }
		l.start()
		l.send(goalOf("anything"))
		l.require(strings.Contains(l.paused(events.PauseProviderError).Goal.PauseDetail, "invalid key"), "the cause is not named")
		equal(l, "requests", len(l.requests), 1)
	})
}

func TestFallbackModelsAreTriedInOrder(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.settings.FallbackModels = []string{"openai/second", "gemini/third"}
		work, models := thinking(steps(3, 10)), ""
		l.worker = func(r request) reply {
			models += r.Model[:1]
			switch {
			case r.Model == "worker" && len(r.Messages) > 1:
				return reply{Status: 503, Error: "down"}
			case r.Model == "second":
				return reply{Status: 401, Error: "invalid key"}
			}
			return work(r)
		}
		equal(l, "the session's model", l.achieve("three steps").Model, "anthropic/worker")
		equal(l, "models asked", models, "wwwwsttt")
	})
}

func TestAReplyThatDoesNotArriveWholeIsWithdrawnAndAskedForAgain(t *testing.T) {
	never := []providertest.Call{callTo("bash", effect{Say: "never"})}
	for name, broken := range map[string]reply{
		"pings for ever":   {Text: "Working", Calls: never, Hang: true, Ping: time.Second},
		"no terminal":      {Text: "Working", Calls: never, Cut: true},
		"error inside 200": {Text: "Working", Calls: never, Status: 500, Error: "oops", InStream: true},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryWire(t, 32_000, func(l *lab) {
				l.worker = inTurn(says("done"), broken, reply{Reasoning: "Hm.", Stop: providertest.Length, Usage: &providertest.Usage{Input: 300, Output: 4000}},
					reply{Text: "slow but sure", Delay: time.Minute})
				equal(l, "messages", l.achieve("anything").Messages, 2)
				equal(l, "calls run", len(l.effects()), 0)
				equal(l, "evaluations", len(l.asked(events.PurposeEvaluation)), 1)

				shown := map[string]string{}
				for _, delta := range l.deltas {
					if shown[delta.Attempt] += delta.Text + delta.Reasoning; delta.Withdrawn {
						delete(shown, delta.Attempt)
					}
				}
				equal(l, "attempts left standing", len(shown), 1)
				equal(l, "the text of the last", shown[l.deltas[len(l.deltas)-1].Attempt], "slow but sure")
			})
		})
	}
}

func TestATenHourWaitCostsNothing(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(rawTool("wait", `{"seconds":36000}`)))
		l.start()
		end := time.Now().Add(10 * time.Hour)
		l.send(goalOf("check on it tomorrow"))
		time.Sleep(5 * time.Hour)
		equal(l, "sessions in memory", l.supervisor.Held(), 0)
		l.require(l.view().Goal.Waiting && l.view().Node == "", "the session shows %+v", l.view())
		l.crash()
		time.Sleep(5*time.Hour - time.Second)
		equal(l, "requests during the wait", len(l.asked(events.PurposeWork)), 1)
		l.require(l.achieved().UpdatedAt.Sub(end) < time.Second, "it woke late")
		equal(l, "recoveries", len(bodies[*events.SessionRecovered](l)), 0)
	})
}

func TestAWaitEndsOnASignalAMessageOrAJob(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		ci := calls(rawTool("wait", `{"signal":"ci"}`))
		l.worker = inTurn(says("done"), ci, ci, ci, calls(rawTool("wait", `{"job":"10m"}`)), calls(rawTool("wait", `{"job":"1h","seconds":60}`)))
		signal := func(name, text string) {
			l.send(session.Signal{SignalReceived: events.SignalReceived{Name: name, Text: text}})
			time.Sleep(time.Minute)
		}
		l.start()
		signal("ci", "early")
		l.send(goalOf("wait for CI"))
		signal("other", "unrelated")
		equal(l, "requests", len(l.asked(events.PurposeWork)), 2)
		signal("ci", "green")
		l.send(prompt("stop waiting"))
		l.achieved()
		for i, want := range []string{"early", "green", "operator", "job 10m exited", "time is up"} {
			l.require(strings.Contains(l.results()[i], want), "result %d is %q", i, l.results()[i])
		}
		equal(l, "requests", len(l.asked(events.PurposeWork)), 6)
	})
}

func gateAll(expiry time.Duration) session.Gate {
	return func(events.ToolCall) (string, time.Duration) { return "everything", expiry }
}

func TestAnApprovalOutlastsRestartsAndIsAnsweredOnce(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.gate = gateAll(0)
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "push"}), callTo("bash", effect{Say: "wipe"})))
		pending := func() *events.Approval {
			return l.until("an approval", func(s events.Session) bool { return s.Approval != nil }).Approval
		}
		l.start()
		l.send(goalOf("ship it"))
		first := pending()
		l.crash()
		time.Sleep(time.Minute)
		l.crash()
		equal(l, "sessions in memory", l.supervisor.Held(), 0)
		approve := session.Decide{ApprovalDecided: events.ApprovalDecided{ApprovalID: first.ID, Decision: events.DecisionApproved}}
		l.send(approve)
		l.refused(approve, refusal.Conflict, "not pending")
		l.send(session.Decide{ApprovalDecided: events.ApprovalDecided{ApprovalID: pending().ID, Decision: events.DecisionDenied, Note: "not tonight"}})
		l.achieved()
		equal(l, "side effects", fmt.Sprint(l.effects()), "[push]")
		l.require(strings.Contains(l.results()[1], "denied it, saying: not tonight"), "the result is %q", l.results()[1])
	})
}

func TestAnApprovalExpiresAsSuch(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.gate, l.worker = gateAll(time.Minute), steps(1, 0)
		l.achieve("ship it")
		equal(l, "calls run", len(l.effects()), 0)
		l.require(strings.Contains(l.results()[0], "expired") && !strings.Contains(l.results()[0], "denied"), "the result is %q", l.results()[0])
	})
}

func TestEveryPrefixOfAJournalRecoversUnasked(t *testing.T) {
	script := func(l *lab) {
		l.worker = steps(8, 4000)
		l.start()
		_, _ = l.try("", session.PursueGoal{Goal: events.Goal{Condition: "eight steps", Check: "make"}}) // the node may die of it
	}
	total := 0
	inLab(t, 8192, func(l *lab) {
		script(l)
		l.require(l.achieved().CompactionCount > 0, "the script has no fold")
		total = len(l.events())
	})
	for last := uint64(2); last <= uint64(total); last++ {
		inLab(t, 8192, func(l *lab) {
			l.fate = func(e events.Event) fate {
				if e.Seq == last {
					return diesAfter
				}
				return lands
			}
			script(l)
			synctest.Wait()
			time.Sleep(10 * time.Second)
			l.crash()
			time.Sleep(10 * time.Second)
			equal(l, "goals achieved", len(bodies[*events.GoalAchieved](l)), 1)
			l.require(len(l.effects()) >= 7 && len(l.effects()) <= 8, "%d side effects", len(l.effects()))
		})
	}
}

func TestRestartsWithProgressAreForgivenAndACrashLoopIsNot(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		step := 0
		l.worker = func(request) reply {
			step++
			return calls(callTo("bash", effect{Say: fmt.Sprint(step), Seconds: 2, Wreck: step > 30}))
		}
		l.start()
		l.send(goalOf("anything"))
		for range 10 {
			time.Sleep(3 * time.Second)
			l.crash()
		}
		l.require(l.view().Goal.Active, "routine restarts paused the goal")
		l.paused(events.PauseCrashLoop)
		equal(l, "steps", step, 34)
	})
}

func TestAPanicRestartsOneActorFromItsJournal(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		panicked := false
		l.gate = func(events.ToolCall) (string, time.Duration) {
			if !panicked {
				panicked = true
				panic("a bug")
			}
			return "", 0
		}
		l.worker = steps(2, 0)
		l.achieve("two steps")
		equal(l, "recoveries", len(bodies[*events.SessionRecovered](l)), 1)
	})
}

func TestWhatWasNotStoredIsNotAcknowledged(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.start()
		l.fate = func(events.Event) fate { return fails }
		_, err := l.try("", prompt("lost"))
		l.require(err != nil && strings.Contains(err.Error(), "no space"), "the prompt gave %v", err)
		l.fate = func(events.Event) fate { return lands }
		equal(l, "messages", l.turn("kept").Messages, 2)
	})
}

func TestASessionHasOneWriter(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "first", Seconds: 10}), callTo("bash", effect{Say: "second"})))
		l.start()
		l.send(goalOf("two calls"))
		time.Sleep(time.Second)
		old := l.supervisor
		l.boot() // a second node takes the first for dead
		l.achieved()
		time.Sleep(time.Minute)
		l.must(old.Drain(l.t.Context()))
		equal(l, "side effects", fmt.Sprint(l.effects()), "[first]")
		all := l.events()
		equal(l, "the last event", all[len(all)-1].Body.Type(), events.TypeGoalAchieved)
	})
}

func TestStreamedTextIsShownEvenIfTheStreamThenStalls(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Reasoning: "Hm.", Text: "So far, so good", Hang: true} }
		l.start()
		l.send(prompt("go"))
		time.Sleep(time.Second)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.require(len(l.deltas) == 2 && l.deltas[1].Text == "So far, so good", "the deltas are %+v", l.deltas)
	})
}
