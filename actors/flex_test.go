package actors_test

import (
	"slices"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

var noCapacity = reply{Status: 429, Code: "resource_unavailable", Error: "Resource unavailable"}

func flexGoal(flex bool, within time.Duration) session.PursueGoal {
	command := goalOf("anything")
	if command.Flex = &flex; within > 0 {
		command.Deadline = time.Now().Add(within)
	}
	return command
}

// flexIsOut answers the flex tier with a refusal until the time is over.
func flexIsOut(outage time.Duration, refusal reply, script func(request) reply) func(request) reply {
	until := time.Now().Add(outage)
	return func(r request) reply {
		if r.Flex && time.Now().Before(until) {
			return refusal
		}
		return script(r)
	}
}

func TestFlexWaitsForCapacityUntilTheDeadlineNeedsMore(t *testing.T) {
	const always = 100 * time.Hour
	for name, c := range map[string]struct {
		refusal           reply
		outage, deadline  time.Duration
		soonest, latest   time.Duration
		servedAtFullPrice bool
	}{
		"no deadline":         {noCapacity, 3 * time.Hour, 0, 3 * time.Hour, 3*time.Hour + 5*time.Minute, false},
		"time to spare":       {reply{Status: 503}, time.Hour, 8 * time.Hour, time.Hour, time.Hour + 5*time.Minute, false},
		"half the time":       {noCapacity, always, 8 * time.Hour, 4*time.Hour - 5*time.Minute, 4*time.Hour + 5*time.Minute, true},
		"a call in the queue": {reply{Delay: always}, always, 8 * time.Minute, 6 * time.Minute, 6 * time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			withCache(t, "openai/worker", func(l *lab) {
				l.settings.FallbackModels = []string{"anthropic/worker"}
				l.worker = flexIsOut(c.outage, c.refusal, says("done"))
				l.start()
				began := time.Now()
				l.send(flexGoal(true, c.deadline))
				view := l.achieved()
				took := view.UpdatedAt.Sub(began)
				l.require(c.soonest <= took && took <= c.latest, "it took %v", took)
				equal(l, "steps, of which a refusal is none", view.Goal.Steps, 2)
				equal(l, "served at the full price", view.Usage.Flex == 0, c.servedAtFullPrice)
				equal(l, "the wire", l.lastWork().Wire, "openai")
			})
		})
	}
}

func TestASummaryWaitsForFlexToo(t *testing.T) {
	for _, refusal := range []reply{{Status: 503}, {Delay: time.Hour}} {
		withCache(t, "gemini/worker", func(l *lab) {
			l.settings.CompactionThreshold, l.settings.CompactionKeepRecent = 0.01, 2000
			l.worker, l.summarizer = steps(8, 6000), flexIsOut(time.Hour, refusal, l.summarizer)
			l.start()
			l.send(flexGoal(true, 0))
			view := l.achieved()
			equal(l, "failed folds", len(bodies[*events.CompactionFailed](l)), 0)
			l.require(view.CompactionCount > 0 && view.Usage.Flex == view.Usage.Total(), "%d folds and %+v", view.CompactionCount, view.Usage)
		})
	}
}

func TestAFaultAfterALongWaitForFlexIsRetriedSoon(t *testing.T) {
	withCache(t, "openai/worker", func(l *lab) {
		l.worker = flexIsOut(time.Hour, noCapacity, inTurn(says("done"), reply{Status: 500}))
		l.start()
		l.send(flexGoal(true, 0))
		l.achieved()
		calls := slices.DeleteFunc(l.tasks(), func(t task) bool { return t.kind != workTask })
		pause := calls[len(calls)-1].began.Sub(calls[len(calls)-2].ended)
		l.require(pause < time.Second, "the retry came after %v", pause)
	})
}

func TestSubGoalsInheritFlexAndAnUpdateEndsIt(t *testing.T) {
	withCache(t, "openai/worker", func(l *lab) {
		l.allowance = 1
		parent := inTurn(flexIsOut(100*time.Hour, noCapacity, says("done")), calls(delegate(subGoal{Condition: "a part"})))
		l.worker = func(r request) reply {
			if sessionOf(r) == l.id {
				return parent(r)
			}
			return reply{Text: "done"}
		}
		l.start()
		l.send(flexGoal(true, 0))
		l.until("a refusal", func(s events.Session) bool { return s.Waiting != nil && s.Waiting.For == events.WaitProvider })
		l.require(!slices.ContainsFunc(l.children()[0].asked(events.PurposeWork), func(r request) bool { return !r.Flex }), "the sub-goal paid in full")
		l.send(session.PursueGoal{Goal: events.Goal{Flex: new(false)}})
		l.achieved()
		equal(l, "flex after the update", l.lastWork().Flex, false)
	})
}
