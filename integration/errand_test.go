//go:build linux

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"harness-node/client"
	"harness-node/events"
)

// An errand is the work that crashes are tested on. Each of its steps has an effect
// of its own, in the ledger and in a managed workspace, and none is ever asked for
// again. So an effect that happens twice is the runtime's doing.
const (
	errandSteps = 8
	// errandWindow is too small for a whole errand.
	errandWindow = 8192
)

var (
	errandName   = regexp.MustCompile(`errand-\d+`)
	errandEffect = regexp.MustCompile(`errand-\d+/step-\d+`)
)

func errandGoal(number int) client.Submission {
	name := fmt.Sprintf("errand-%04d", number)
	return client.Submission{ID: name, Goal: events.Goal{Condition: "Finish " + name, Check: "test -s effects"}}
}

// errand's model and tools each take about pace for a step.
func errand(pace time.Duration) script {
	return steps(func(_ *fleet, r request, step int) reply {
		name := errandName.Find(r.Body)
		if name == nil || step > errandSteps && !strings.Contains(r.Last().Text, "The check failed") {
			return done
		}
		effect := string(name) + "/" + tag(step)
		answer := bash(fmt.Sprintf("%s; echo %s >> effects; sleep %g; printf %%03000d 0", record(effect), effect, pace.Seconds()))
		answer.Delay = pace
		return answer
	})
}

// auditErrand holds a finished errand's journal against the ledger and the workspace.
// It returns the number of calls that a crash left with an unknown outcome.
func auditErrand(n *node, journal []events.Event, ledger map[string][]string) (unknown int) {
	id := journal[0].SessionID
	fail := func(format string, args ...any) { n.t.Errorf("%s: %s", id, fmt.Sprintf(format, args...)) }
	if e, shared := secondWriter(journal); shared {
		fail("%s wrote event %d (%s) without taking over", e.Node, e.Seq, e.Body.Type())
	}
	if count := len(only(journal, events.TypeGoalAchieved)); count != 1 {
		fail("the goal was achieved %d times", count)
	}

	saved := strings.Fields(n.file(id, "effects"))
	for _, c := range errandCalls(journal) {
		ran, kept := ledger[c.effect], len(saved) > 0 && saved[0] == c.effect
		if kept {
			saved = saved[1:]
		}
		switch text := c.result.Content.String(); {
		case !c.result.IsError:
			if !slices.Equal(ran, []string{c.answeredBy}) || !kept {
				fail("%s has a result from node %s; it ran on %v, and is in the workspace: %t", c.effect, c.answeredBy, ran, kept)
			}
		case strings.Contains(text, "outcome is unknown"):
			if unknown++; len(ran) > 1 || kept && len(ran) == 0 {
				fail("%s ran on %v, and is in the workspace: %t", c.effect, ran, kept)
			}
		case !strings.Contains(text, "not started") || len(ran) > 0 || kept:
			fail("%s ran on %v, and has the result %.200q", c.effect, ran, text)
		}
		delete(ledger, c.effect)
	}
	if len(saved) > 0 {
		fail("the workspace has %q out of turn", saved)
	}
	return unknown
}

type errandCall struct {
	effect     string
	result     events.Part
	answeredBy string
}

// errandCalls pairs each call, of which a reply has one, with the result that follows it.
func errandCalls(journal []events.Event) (calls []errandCall) {
	var effect string
	for _, e := range only(journal, events.TypeMessage) {
		for _, part := range e.Body.(*events.MessageAdded).Message.Parts {
			switch part.Type {
			case events.PartToolCall:
				effect = string(errandEffect.Find(part.Arguments))
			case events.PartToolResult:
				calls = append(calls, errandCall{effect, part, e.Node.Name()})
			}
		}
	}
	return calls
}

// secondWriter finds an event that a node wrote while another had work under way and had not released it.
func secondWriter(journal []events.Event) (events.Event, bool) {
	var owner events.NodeID
	var goalActive, turnOpen bool
	queued := 0
	for _, e := range journal {
		if owner != "" && e.Node != owner && e.Body.Type() != events.TypeSessionRecovered {
			return e, true
		}
		switch body := e.Body.(type) {
		case *events.GoalSet, *events.GoalResumed:
			goalActive = true
		case *events.GoalAchieved, *events.GoalPaused:
			goalActive = false
		case *events.InputQueued:
			queued++
		case *events.MessageAdded:
			if turnOpen = turnOpen || !body.Message.Summary; body.Input != 0 {
				queued--
			}
		case *events.TurnEnd:
			turnOpen = false
		}
		if owner = ""; (goalActive || turnOpen || queued > 0) && e.Body.Type() != events.TypeSessionReleased {
			owner = e.Node
		}
	}
	return events.Event{}, false
}
