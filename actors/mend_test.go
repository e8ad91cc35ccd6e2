package actors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/providers/providertest"
)

// refusing turns down each request that invalid accepts, and gives the rest to script.
func refusing(invalid func(request) bool, script func(request) reply) func(request) reply {
	return func(r request) reply {
		if invalid(r) {
			return reply{Status: 400, Error: "messages.2.content.0: Could not process image"}
		}
		return script(r)
	}
}

func hasImage(r request) bool {
	return strings.Contains(string(r.Body), "image/png")
}

func TestASessionMendsTheMessageThatMakesItInvalid(t *testing.T) {
	onEveryWire(t, 32_000, func(l *lab) {
		l.worker = refusing(hasImage, inTurn(says("done"), thinking(steps(1, 10))(request{}),
			calls(callTo("bash", effect{Say: "a broken picture", Image: 99})), calls(callTo("bash", effect{Say: "afterwards"}))))
		began := time.Now()
		equal(l, "time taken", l.achieve("anything").UpdatedAt.Sub(began), 0)
		equal(l, "refusals", len(bodies[*events.RequestRefused](l)), 1)
		messages := l.lastWork().Messages
		l.require(len(messages[1].Calls) == 1 && len(messages[3].Calls) == 0 && len(messages[5].Calls) == 1, "more or less than one step was rewritten")
		l.require(strings.Contains(messages[4].Text, "| a broken picture"), "the result became %q", messages[4].Text)

		l.crash()
		l.turn("and now?")
		equal(l, "refusals after a restart", len(bodies[*events.RequestRefused](l)), 1)
	})
}

func TestAnOlderMessageIsMendedWithAsLittleAsItTakes(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		work := inTurn(says("done"), calls(callTo("bash", effect{Image: 99})), calls(callTo("bash", effect{Say: "next"})))
		l.worker = refusing(func(r request) bool { return hasImage(r) && r.Has("next") }, work)
		l.achieve("anything")
		equal(l, "refusals", len(bodies[*events.RequestRefused](l)), 2)
		equal(l, "calls in the last step", len(l.lastWork().Messages[3].Calls), 1)
	})
}

func TestAMendThatDoesNotHelpLeavesTheHistoryAlone(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = refusing(func(r request) bool { return len(r.Messages) > 1 }, says(""))
		l.worker = inTurn(l.worker, calls(callTo("bash", effect{Image: 99})))
		l.start()
		l.send(goalOf("anything"))
		l.paused(events.PauseProviderError)
		equal(l, "requests", len(l.requests), 5)

		l.worker = says("done")
		l.send(session.ResumeGoal{})
		l.achieved()
		l.require(hasImage(l.lastWork()) && len(l.lastWork().Messages[1].Calls) == 1, "the history was changed")
	})
}

func TestAStoredToolThatIsRefusedLosesOnlyItsSchema(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(r request) reply {
			if strings.Contains(string(r.Body), `{"type":"object","odd":1}`) {
				return reply{Status: 400, Error: "tools.0.custom.input_schema: JSON schema is invalid"}
			}
			return reply{Text: "done"}
		}
		setup := l.setup()
		setup.Tools[0].Schema = jsontext.Value(`{"type":"object","odd":1}`)
		l.boot()
		l.send(session.Create{Setup: setup})
		l.turn("first")
		l.turn("second")
		equal(l, "requests", len(l.requests), 3)
		l.require(l.lastWork().Has(`follow this schema: {"type":"object","odd":1}`) && l.lastWork().Has("properties"), "the model cannot read the schema")
	})
}

func TestAWindowTooSmallToThinkInIsNamed(t *testing.T) {
	for window, requests := range map[int]int{4096: 1, 32_000: 3} {
		inLab(t, window, func(l *lab) {
			l.worker = func(r request) reply {
				return reply{Reasoning: "Hm.", Stop: providertest.Length, Usage: &providertest.Usage{Input: r.Tokens, Output: r.MaxOutput}}
			}
			l.start()
			l.send(goalOf("anything"))
			goal := l.paused(events.PauseProviderError).Goal
			l.require(strings.Contains(goal.PauseDetail, "OLLAMA_CONTEXT_LENGTH"), "the pause says %q", goal.PauseDetail)
			equal(l, "requests", len(l.requests), requests)
			equal(l, "steps charged", goal.Steps, requests)
		})
	}
}

func TestAMendThatDidNotHelpOneModelIsNotKeptForTheNext(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.settings.FallbackModels = []string{"openai/second", "gemini/third"}
		refuse := refusing(func(r request) bool { return r.Model == "second" }, says("done"))
		l.worker = inTurn(func(r request) reply {
			if r.Model == "worker" {
				return reply{Status: 503, Error: "down"}
			}
			return refuse(r)
		}, calls(callTo("bash", effect{Image: 99})))
		l.achieve("anything")
		equal(l, "refusals", len(bodies[*events.RequestRefused](l)), 3)
		l.require(hasImage(l.lastWork()) && len(l.lastWork().Messages[1].Calls) == 1, "the history was changed")
	})
}

func TestACallThatIsRefusedInMidStreamIsCharged(t *testing.T) {
	for _, refusal := range []string{
		"messages.2.content.0: Could not process image",
		"Invalid `signature` in `thinking` block",
		"Request exceeds the maximum size",
	} {
		inLab(t, 32_000, func(l *lab) {
			l.worker = inTurn(says("done"), thinking(steps(1, 10))(request{}), reply{Text: "Let me", Status: 400, Error: refusal, InStream: true})
			shown := l.achieve("anything").Usage
			var used events.Usage
			for _, call := range l.tasks() {
				used = used.Add(call.usage)
			}
			equal(l, "tokens after "+refusal, shown.Total(), used.Total())
		})
	}
}

func TestAnEvaluatorThatRunsOutOfOutputGetsMoreAndThenNamesTheCause(t *testing.T) {
	inLab(t, 200_000, func(l *lab) {
		l.judge = func(request) reply { return reply{Reasoning: "Hm.", Stop: providertest.Length} }
		l.start()
		l.send(goalOf("anything"))
		detail := l.paused(events.PauseEvaluatorFailure).Goal.PauseDetail
		l.require(strings.Contains(detail, "max_output_tokens") && strings.Contains(detail, "OLLAMA_CONTEXT_LENGTH"), "the pause says %q", detail)
		asked := l.asked(events.PurposeEvaluation)
		l.require(asked[1].MaxOutput > asked[0].MaxOutput, "the limits were %d and %d", asked[0].MaxOutput, asked[1].MaxOutput)
	})
}
