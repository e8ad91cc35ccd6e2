package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
)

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

func TestHugeResultsAreCutAndKeptWhole(t *testing.T) {
	inLab(t, 16_000, func(l *lab) {
		var batch []providertest.Call
		for i := range 10 {
			batch = append(batch, callTo("read_file", effect{Say: fmt.Sprint("file", i), Bytes: 16_000}))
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
		}, calls(callTo("bash", effect{Say: "head", Bytes: 320_000, Hidden: "eldeen"})), calls(batch...), calls(rawTool("recall", `{"query":"NEEDLE"}`)))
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

func TestAPrefixThatCannotFitIsRefused(t *testing.T) {
	inLab(t, 8192, func(l *lab) {
		l.system = strings.Repeat("rule ", 7000)
		l.boot()
		l.refused(session.Create{Setup: l.setup()}, refusal.Invalid, "the system prompt (with AGENTS.md")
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

func TestAnEmptyCutOffReplyFarBelowTheWindowIsNoOverflow(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		l.worker = inTurn(steps(10, 4000), reply{Reasoning: "Hm.", Stop: providertest.Length})
		equal(l, "window", l.achieve("ten steps").Context.Window, 200_000)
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
			replies = append(replies, calls(callTo("read_file", effect{Say: fmt.Sprint("shot", i), Image: 300_000})))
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
