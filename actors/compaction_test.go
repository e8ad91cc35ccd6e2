package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

func (l *lab) noOverflow() {
	l.t.Helper()
	equal(l, "requests over the window", l.server.Stats().Overflows, 0)
}

func compact(keepTurns int) actors.Compact {
	return actors.Compact{CompactionRequested: events.CompactionRequested{KeepTurns: keepTurns}}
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

func TestCachedTokensCountTowardsTheTrigger(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		l.worker = inTurn(says("carrying on"), reply{Text: "one"}, reply{Text: "two"},
			reply{Text: "three", Usage: &providertest.Usage{Input: 3102, CacheRead: 190_000, CacheWrite: 12_000, Output: 5}})
		l.start()
		l.chat(3, 10)
		view := l.turn("and now?")
		equal(l, "compactions", view.CompactionCount, 1)
		fold := bodies[*events.HistoryCompacted](l)[0]
		equal(l, "turns folded", fold.TurnsFolded, 1)
		equal(l, "tokens before", fold.TokensBefore, 205_107)
		l.require(strings.HasPrefix(l.lastWork().Messages[0].Text, compaction.Opening), "the request does not open with the summary")
		equal(l, "last input", view.Usage.LastInput, l.lastWork().Tokens)
	})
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

func TestHugeResultsAreCutAndKeptWhole(t *testing.T) {
	inLab(t, 16_000, func(l *lab) {
		var batch []providertest.Call
		for i := range 10 {
			batch = append(batch, tool("read_file", effect{Say: fmt.Sprint("file", i), Bytes: 16_000}))
		}
		l.worker = inTurn(func(r request) reply {
			if last := r.Last().Results[0].Text; strings.HasPrefix(last, "Matches") {
				var handle string
				var offset int
				_, err := fmt.Sscanf(strings.Split(last, "\n")[1], "%s at offset %d:", &handle, &offset)
				l.require(err == nil, "%v in %q", err, last)
				return calls(rawTool("recall", fmt.Sprintf(`{"handle":%q,"offset":%d,"limit":6}`, handle, offset+100)))
			}
			return reply{Text: "done"}
		}, calls(tool("bash", effect{Say: "head", Bytes: 320_000, Hidden: "eldeen"})), calls(batch...), calls(rawTool("recall", `{"query":"NEEDLE"}`)))
		l.start()
		l.turn("read it all")
		l.noOverflow()
		results := l.results()
		l.require(len(results[0]) <= 8000 && strings.HasPrefix(results[0], "head") && !strings.Contains(results[0], "needle"), "one result has %d bytes", len(results[0]))
		l.require(len(strings.Join(results[1:11], "")) <= 16_000, "the batch is over a quarter of the window")
		l.require(strings.HasSuffix(results[12], ":\nneedle"), "recall gave %q", results[12])
	})
}

func TestAPromptThatCannotFitIsStored(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.worker = inTurn(says("done"), calls(rawTool("recall", `{"query":"buried"}`)))
		l.start()
		filler := strings.Repeat("a pasted log line ", 20_000)
		l.turn("first words " + filler + "buried treasure " + filler + "last words")
		l.noOverflow()
		first := l.asked(events.PurposeWork)[0]
		l.require(first.Has("first words") && first.Has("last words") && !first.Has("buried"), "the prompt's ends were not kept")
		l.require(strings.Contains(l.results()[0], "buried treasure"), "recall gave %q", l.results()[0])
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

func TestAPrefixThatCannotFitIsRefused(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.system = strings.Repeat("rule ", 7000)
		l.boot()
		l.refused(actors.Create{Setup: l.setup()}, actors.Invalid, "the system prompt (with AGENTS.md")
	})
}

func TestAPrefixThatTurnsOutNotToFitPausesTheGoal(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.system, l.settings.ContextWindowTokens = strings.Repeat("rule ", 7000), 0
		l.start()
		l.send(goalOf("anything"))
		view := l.paused(events.PauseProviderError)
		l.require(strings.Contains(view.Goal.PauseDetail, "system prompt"), "the pause says %q", view.Goal.PauseDetail)
	})
}

func TestABadSummaryIsNeverCommitted(t *testing.T) {
	for name, bad := range map[string]reply{
		"empty":     {},
		"cut off":   {Text: "The work so", Stop: providertest.Length},
		"tool call": calls(tool("bash", effect{Say: "from the summarizer"})),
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

func TestACompactionCanBeAborted(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.summarizer = func(request) reply { return reply{Hang: true} }
		l.start()
		l.chat(3, 400)
		done := make(chan error)
		go func() { _, err := l.try("", compact(1)); done <- err }()
		time.Sleep(time.Second)
		l.refused(compact(1), actors.Conflict, "busy")
		equal(l, "state", l.send(actors.Abort{}).Session.State, events.StateIdle)
		l.require(<-done != nil, "an aborted compaction succeeded")
		equal(l, "messages", l.turn("still here?").Messages, 8)
	})
}

func TestRepeatedFirstTokenTimeoutsCompactALargeRequest(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		slow := func(script func(request) reply) func(request) reply {
			return func(r request) reply {
				if r.Tokens > 40_000 {
					return reply{Text: "too late", Delay: 12 * time.Hour}
				}
				return script(r)
			}
		}
		l.worker, l.summarizer = slow(steps(12, 20_000)), slow(l.summarizer)
		l.require(l.achieve("twelve steps").CompactionCount > 0, "no compaction")
	})
}

func TestZeroUsageIsNoReading(t *testing.T) {
	inLab(t, 16_000, func(l *lab) {
		work := steps(30, 4000)
		l.worker = func(r request) reply {
			answer := work(r)
			answer.Usage = &providertest.Usage{}
			return answer
		}
		l.achieve("thirty steps")
		l.noOverflow()
	})
}

func TestAReadingIsDiscardedByAFold(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("ok"), reply{Text: "a"}, reply{Text: "b"}, reply{Text: "c", Usage: &providertest.Usage{Input: 500, Output: 26_000}})
		l.start()
		l.chat(8, 200)
		equal(l, "compactions", l.view().CompactionCount, 1)
	})
}

func TestTheEstimateLearnsDenseText(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.server.BytesPerToken, l.worker = 1.3, steps(30, 20_000)
		l.achieve("thirty steps")
		l.noOverflow()
	})
}

func TestAnOverflowTeachesTheTrueWindow(t *testing.T) {
	for _, believed := range []int{0, 200_000} {
		onEveryWire(t, 16_000, func(l *lab) {
			l.settings.ContextWindowTokens, l.worker = believed, steps(60, 3000)
			l.start()
			l.send(goalOf("sixty steps"))
			l.until("the first fold", func(s events.Session) bool { return s.CompactionCount > 0 })
			l.crash()
			view := l.achieved()
			l.require(l.server.Stats().Overflows <= 2, "%d overflows", l.server.Stats().Overflows)
			l.require(view.Context.Window > 12_000 && view.Context.Window <= 16_000, "the window is taken for %d", view.Context.Window)
		})
	}
}

func TestThrottlingIsNotOverflow(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), reply{Status: 429, Error: "Too many tokens, please wait", RetryAfter: time.Second})
		equal(l, "compactions", l.achieve("anything").CompactionCount, 0)
	})
}

func TestAnEmptyReplyAtTheWindowIsAnOverflow(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.start()
		l.chat(4, 400)
		l.worker = inTurn(says("done"), reply{Usage: &providertest.Usage{Input: 32_000}})
		equal(l, "compactions", l.turn("more").CompactionCount, 1)
	})
}

func TestAnUnknownBadRequestIsNotSentAgain(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Status: 400, Error: "we do not like this"} }
		l.start()
		l.send(goalOf("anything"))
		l.paused(events.PauseProviderError)
		equal(l, "requests", len(l.requests), 1)
	})
}

func TestImagesAreShedAtTheByteLimit(t *testing.T) {
	onEveryWire(t, 200_000, func(l *lab) {
		l.server.MaxBytes = 1 << 20
		var replies []reply
		for i := range 8 {
			replies = append(replies, calls(tool("read_file", effect{Say: fmt.Sprint("shot", i), Image: 300_000})))
		}
		l.worker = inTurn(says("done"), replies...)
		l.achieve("look at eight pictures")
		equal(l, "requests with too many bytes", l.server.Stats().TooLarge, 1)
		equal(l, "images in the last step", l.lastWork().Last().Images, 1)
		for _, r := range l.asked(events.PurposeSummary) {
			l.require(!slices.ContainsFunc(r.Messages, func(m providertest.Message) bool { return m.Images > 0 }), "the summarizer got an image")
		}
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
		}, calls(tool("bash", effect{Say: "ticket 7f3a9", Seconds: 5})), reply{Text: "finished"})
		l.judge = inTurn(l.judge, reply{Text: "NOT MET: the parser is still slow"})
		l.send(actors.PursueGoal{Goal: events.Goal{Condition: "Make the parser fast.", Check: "make bench"}})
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

func TestAnEmptyCutOffReplyFarBelowTheWindowIsNoOverflow(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		l.worker = inTurn(steps(10, 4000), reply{Reasoning: "Hm.", Stop: providertest.Length})
		equal(l, "window", l.achieve("ten steps").Context.Window, 200_000)
	})
}

func TestAByteLimitThatLedNowhereIsForgotten(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Status: 413, Error: "too large"} }
		l.start()
		l.send(prompt("hello"))
		failed := l.idle()
		l.require(strings.Contains(failed.LastTurn.Error, "bytes"), "the error is %q", failed.LastTurn.Error)
		l.worker = steps(10, 3000)
		equal(l, "compactions", l.turn("again").CompactionCount, failed.CompactionCount)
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
		l.send(actors.ResumeGoal{})
		l.achieved()
		l.require(l.lastWork().Has("Paint the zebra."), "the worker no longer knows the goal")
	})
}

func TestWordsSpokenWhileAGoalWaitsItsTurnArePinned(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.worker = inTurn(steps(20, 3000), calls(tool("bash", effect{Say: "a", Seconds: 10})), reply{Text: "done"})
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
		for range 3 {
			l.crash()
			time.Sleep(time.Second)
		}
		equal(l, "compactions", l.idle().CompactionCount, 0)
		l.turn("hello")
	})
}
