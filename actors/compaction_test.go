package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

func (l *lab) noOverflow() {
	l.t.Helper()
	equal(l, "requests over the window", l.server.Stats().Overflows, 0)
}

func compact(keepTurns int) session.Compact {
	return session.Compact{CompactionRequested: events.CompactionRequested{KeepTurns: keepTurns}}
}

// chat runs n turns of about size bytes each.
func (l *lab) chat(n, size int) {
	for i := range n {
		l.turn(fmt.Sprintf("question %d %s", i, strings.Repeat("x ", size/2)))
	}
}

func onEveryWire(t *testing.T, window int, test func(l *lab)) {
	for _, wire := range providertest.Wires() {
		t.Run(string(wire), func(t *testing.T) {
			inLab(t, window, func(l *lab) {
				l.model = provider(wire) + "/worker"
				test(l)
			})
		})
	}
}

func TestALongTurnIsCompactedBetweenItsSteps(t *testing.T) {
	for _, window := range []int{8192, 32_000, 1_000_000} {
		inLab(t, window, func(l *lab) {
			n := max(20, window/9000)
			l.worker = steps(n, min(window/4, 44_000))
			view := l.achieve("twenty steps")
			l.noOverflow()
			l.require(view.CompactionCount > 0, "no compaction at a window of %d", window)
			equal(l, "steps run", len(l.effects()), n)
			equal(l, "turns ended", len(bodies[*events.TurnEnd](l)), 1)
			equal(l, "goals achieved", len(bodies[*events.GoalAchieved](l)), 1)
		})
	}
}

func TestASummaryStandsBesideAKeptUserMessage(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		l.start()
		l.chat(3, 400)
		result := l.send(compact(1)).Compaction
		equal(l, "turns folded", result.TurnsFolded, 2)
		l.turn("next")
		first := l.lastWork().Messages[0].Text
		l.require(strings.Contains(first, "The work so far.") && strings.Contains(first, "question 2"), "the first message is %q", first)
		l.require(!l.lastWork().Has("question 1"), "a folded turn was sent")
	})
}

func TestAHistoryLargerThanTheSummarizerIsFoldedInChunks(t *testing.T) {
	inLab(t, 100_000, func(l *lab) {
		l.settings.CompactionModel = "anthropic/small"
		chunks := 0
		l.summarizer = func(r request) reply {
			if r.Tokens > 8000 { // nobody told the node, and the error does not either
				return reply{Status: 400, Error: "input is too long for requested model"}
			}
			l.require(chunks == 0 || r.Has(fmt.Sprintf("summary %d.", chunks)), "chunk %d lacks the summary so far", chunks+1)
			chunks++
			return reply{Text: fmt.Sprintf("summary %d.", chunks)}
		}
		l.start()
		l.chat(13, 16_000)
		summary := l.send(compact(1)).Compaction.Summary
		l.require(chunks >= 6 && strings.Contains(summary.Text(), fmt.Sprintf("summary %d.", chunks)), "%d chunks gave %q", chunks, summary.Text())
		for i := range 12 {
			l.require(slices.ContainsFunc(l.asked(events.PurposeSummary), func(r request) bool {
				return r.Tokens <= 8000 && r.Has(fmt.Sprintf("question %d ", i))
			}), "turn %d was not summarized", i)
		}
	})
}

func TestSwitchingToASmallerModelFoldsWhatNoLongerFits(t *testing.T) {
	inLab(t, 100_000, func(l *lab) {
		l.models = map[string]registry.ModelConfig{"gemini/small": {ContextWindowTokens: 16_000}}
		l.start()
		l.chat(12, 16_000)
		before := len(l.requests)
		switched := prompt("go on")
		switched.Model = "gemini/small"
		l.send(switched)
		equal(l, "model", l.completed().Model, "gemini/small")
		for _, r := range l.requests[before:] {
			l.require(r.Tokens <= 16_000, "a request of %d tokens went to %s", r.Tokens, r.Model)
		}
	})
}

func TestALargePrefixDoesNotCauseAFoldAtEveryTurn(t *testing.T) {
	inLab(t, 100_000, func(l *lab) {
		l.system = strings.Repeat("rule ", 68_000)
		l.start()
		l.chat(40, 1000)
		l.noOverflow()
		l.require(len(l.asked(events.PurposeSummary)) <= 3, "%d summaries in 40 turns", len(l.asked(events.PurposeSummary)))
	})
}

func TestABadSummaryIsNeverCommitted(t *testing.T) {
	for name, bad := range map[string]reply{
		"empty":     {},
		"cut off":   {Text: "The work so", Stop: providertest.Length},
		"tool call": calls(callTo("bash", effect{Say: "from the summarizer"})),
		"error":     {Status: 500, Error: "internal error"},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, 32_000, func(l *lab) {
				l.summarizer = func(request) reply { return bad }
				l.start()
				l.chat(3, 400)
				_, err := l.try("", compact(1))
				l.require(err != nil && strings.Contains(err.Error(), "no summary"), "compacting gave %v", err)
				equal(l, "tries", len(l.asked(events.PurposeSummary)), 3)
				equal(l, "messages", l.view().Messages, 6)
				equal(l, "calls run", len(l.effects()), 0)
			})
		})
	}
}

func TestASummaryThatFreesNothingIsNotRepeatedAtEveryStep(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker, l.summarizer = steps(40, 2800), says(strings.Repeat("longer than all of it ", 6000))
		l.achieve("forty steps")
		l.require(len(l.asked(events.PurposeSummary)) <= 4, "%d summaries", len(l.asked(events.PurposeSummary)))
		for _, fold := range bodies[*events.HistoryCompacted](l) {
			l.require(fold.Mechanical, "a summary that frees nothing was committed")
		}
	})
}

func TestWithNoSummarizerTheHistoryIsFoldedMechanically(t *testing.T) {
	for name, broken := range map[string]reply{"down": {Status: 500, Error: "down"}, "silent": {Hang: true, Ping: time.Second}} {
		t.Run(name, func(t *testing.T) {
			inLab(t, 16_000, func(l *lab) {
				l.worker = steps(40, 3000)
				l.summarizer = inTurn(func(request) reply { return broken }, reply{Text: "The first summary."})
				l.achieve("forty steps")
				l.noOverflow()
				folds := bodies[*events.HistoryCompacted](l)
				l.require(len(folds) >= 2 && folds[1].Mechanical && len(bodies[*events.CompactionFailed](l)) > 0, "no mechanical fold")
				l.require(l.lastWork().Has("The first summary.") && l.lastWork().Has("Use recall"), "the previous summary was lost")
			})
		})
	}
}

func TestAnAbortedCompactionEndsAtOnceAndLeavesNoTrace(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.summarizer = inTurn(l.summarizer, reply{Text: "A slow summary.", Delay: time.Minute})
		l.start()
		l.chat(5, 400)
		done := make(chan error)
		go func() { _, err := l.try("", compact(1)); done <- err }()
		time.Sleep(time.Second)
		l.refused(compact(1), refusal.Conflict, "busy")
		aborted := time.Now()
		equal(l, "state", l.send(session.Abort{}).Session.State, events.StateIdle)
		l.require(refusal.Is(<-done, refusal.Conflict), "an aborted compaction was not refused")

		view := l.turn("still here?")
		equal(l, "messages", view.Messages, 12)
		equal(l, "the wait of the next prompt", view.UpdatedAt.Sub(aborted), 0)
		equal(l, "turns folded by the next request", l.send(compact(4)).Compaction.TurnsFolded, 2)
		time.Sleep(time.Hour)
		equal(l, "compactions", l.view().CompactionCount, 1)
	})
}

func TestTheGoalAndTheOperatorsWordsOutlastEverySummary(t *testing.T) {
	inLab(t, 16_000, func(l *lab) {
		l.start()
		l.turn("What is the capital of Peru?")
		work, asked := steps(45, 3000), false
		l.worker = inTurn(func(r request) reply {
			answer := work(r)
			if answer.Text == "done" && !asked {
				asked = true
				return calls(rawTool("recall", `{"query":"ticket"}`))
			}
			return answer
		}, calls(callTo("bash", effect{Say: "ticket 7f3a9", Seconds: 5})), reply{Text: "finished"})
		l.judge = inTurn(l.judge, reply{Text: "NOT MET: the parser is still slow"})
		l.send(session.PursueGoal{Goal: events.Goal{Condition: "Make the parser fast.", Check: "make bench"}})
		time.Sleep(time.Second)
		l.send(prompt("Never touch vendor/."))
		l.require(l.achieved().CompactionCount >= 3, "fewer than three folds")

		last := l.lastWork()
		for _, text := range []string{"Make the parser fast.", "make bench", "the parser is still slow", "Never touch vendor/."} {
			l.require(strings.Contains(last.Messages[0].Text, text), "%q was not restated", text)
		}
		l.require(!last.Has("Peru"), "a finished request came back")
		l.require(strings.Contains(last.Last().Results[0].Text, "ticket 7f3a9"), "recall gave %q", last.Last().Results[0].Text)
		l.require(l.asked(events.PurposeEvaluation)[1].Has("Never touch vendor/."), "the evaluator missed the operator's words")

		all, err := l.supervisor.History(l.t.Context(), l.id, true)
		l.must(err)
		equal(l, "the first of all messages", all[0].Text(), "What is the capital of Peru?")
	})
}

func TestCompactingTwiceDoesNothingTheSecondTime(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.settings.CompactionInstructions = "the database schema"
		l.start()
		l.chat(4, 400)
		before := l.view().Usage
		first := l.send(compact(0))
		equal(l, "turns folded", first.Compaction.TurnsFolded, 2)
		l.require(l.asked(events.PurposeSummary)[0].Has("the database schema"), "the focus was not passed on")
		equal(l, "last input", first.Session.Usage.LastInput, before.LastInput)
		equal(l, "total", first.Session.Usage.Total(), before.Total()+bodies[*events.HistoryCompacted](l)[0].Usage.Total())
		second := l.send(compact(0))
		l.require(second.Seq == 0 && second.Compaction.SkipReason != "", "the second gave %+v", second.Compaction)
		l.crash()
		equal(l, "usage after a restart", l.view().Usage, first.Session.Usage)
	})
}

func TestInputDuringACompactionReachesTheModelOnce(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.summarizer = func(request) reply { return reply{Text: "Summary.", Delay: 10 * time.Second} }
		l.start()
		l.chat(3, 400)
		go func() { _, _ = l.try("", compact(1)) }() // its node is about to die
		time.Sleep(time.Second)
		first, err := l.try("once", prompt("first note"))
		l.must(err)
		l.send(prompt("second note"))
		l.crash()
		again, err := l.try("once", prompt("first note"))
		l.must(err)
		l.require(again.Repeated && again.Seq == first.Seq, "the repeated key gave %+v", again)
		equal(l, "compactions", l.completed().CompactionCount, 1)
		equal(l, "the last message", l.lastWork().Last().Text, "first note\n\nsecond note")
	})
}

func TestAPausedGoalOutlastsAFold(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		unsure := reply{Text: "Maybe."}
		l.worker, l.judge = steps(1, 3000), inTurn(l.judge, unsure, unsure, unsure, reply{Text: "NOT MET: no"})
		l.start()
		l.send(goalOf("Paint the zebra."))
		l.paused(events.PauseEvaluatorFailure)
		l.turn("How is it going?")
		l.send(compact(1))
		l.send(session.ResumeGoal{})
		l.achieved()
		l.require(l.lastWork().Has("Paint the zebra."), "the worker no longer knows the goal")
	})
}

func TestWordsSpokenWhileAGoalWaitsItsTurnArePinned(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.worker = inTurn(steps(20, 3000), calls(callTo("bash", effect{Say: "a", Seconds: 10})), reply{Text: "done"})
		l.start()
		l.send(prompt("Look around."))
		time.Sleep(time.Second)
		l.send(goalOf("twenty steps"))
		l.send(prompt("Never touch production."))
		l.achieved()
		l.require(l.lastWork().Has("Never touch production.") && !l.lastWork().Has("Look around."), "the wrong words were kept")
	})
}

// compactSlowly leaves a session in the middle of an explicit compaction that takes a minute.
func (l *lab) compactSlowly(key string) {
	l.summarizer = func(request) reply { return reply{Text: "Summary.", Delay: time.Minute} }
	l.start()
	l.chat(3, 400)
	go func() { _, _ = l.try(key, compact(1)) }() // its sender does not stay for the answer
	time.Sleep(time.Second)
}

func TestARepeatedCompactionGetsTheFirstOnesAnswer(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.compactSlowly("once")
		during, err := l.try("once", compact(1))
		l.must(err)
		equal(l, "turns folded", during.Compaction.TurnsFolded, 2)
		after, err := l.try("once", compact(1))
		l.must(err)
		l.require(after.Compaction.SkipReason != "" && after.Session.CompactionCount == 1, "afterwards it gave %+v", after.Compaction)
	})
}

func TestAGoalsLimitsDoNotHoldUpARequestedCompaction(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.compactSlowly("")
		l.send(limited(events.Limits{Deadline: time.Now().Add(30 * time.Second)}))
		l.kill()
		time.Sleep(time.Minute)
		l.fate = func(e events.Event) fate {
			if e.Seq > 100 {
				return fails
			}
			return lands
		}
		l.boot()
		time.Sleep(2 * time.Minute)
		equal(l, "pause", l.view().Goal.PauseReason, events.PauseBudget)
	})
}

func TestACrashLoopInACompactionEndsWithIt(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.compactSlowly("")
		for range 4 {
			l.crash()
			time.Sleep(time.Second)
		}
		equal(l, "compactions", l.idle().CompactionCount, 0)
		l.turn("hello")
	})
}

func TestALargePromptGoesAheadWhenTheFoldBeforeItFails(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.start()
		l.chat(4, 19_000)
		l.summarizer = inTurn(func(request) reply { return reply{Hang: true} }, reply{}, reply{}, reply{})
		l.send(prompt(strings.Repeat("pasted ", 4000)))
		time.Sleep(time.Minute)
		equal(l, "prompts still queued", l.view().Queued, 0)
	})
}
