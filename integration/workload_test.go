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

// A workload is the work that crashes are tested on. Each of its steps has an effect
// of its own, in the ledger and in a managed workspace, and none is ever asked for
// again. So an effect that happens twice is the runtime's doing.
const (
	workloadSteps = 8
	// workloadWindow is too small for a whole workload.
	workloadWindow = 8192
)

var (
	workloadName   = regexp.MustCompile(`workload-\d+`)
	workloadEffect = regexp.MustCompile(`workload-\d+/step-\d+`)
)

func workloadGoal(number int) client.Submission {
	name := fmt.Sprintf("workload-%04d", number)
	return client.Submission{ID: name, Goal: events.Goal{Condition: "Finish " + name, Check: "test -s effects"}}
}

// workload's model and tools each take about pace for a step.
func workload(pace time.Duration) script {
	return steps(func(_ *fleet, r request, step int) reply {
		name := workloadName.Find(r.Body)
		if name == nil || step > workloadSteps && !strings.Contains(r.Last().Text, "The check failed") {
			return done
		}
		effect := string(name) + "/" + tag(step)
		answer := bash(fmt.Sprintf("%s; echo %s >> effects || exit; sleep %g; printf %%03000d 0", record(effect), effect, pace.Seconds()))
		answer.Delay = pace
		return answer
	})
}

// auditWorkload holds a finished workload's journal against the ledger and the workspace.
// It returns the number of calls that a crash left with an unknown outcome.
func auditWorkload(n *node, journal []events.Event, ledger map[string][]string) (unknown int) {
	id := journal[0].SessionID
	fail := func(format string, args ...any) { n.t.Errorf("%s: %s", id, fmt.Sprintf(format, args...)) }
	if e, shared := secondWriter(journal); shared {
		fail("%s wrote event %d (%s) without taking over", e.Node, e.Seq, e.Body.Type())
	}
	if count := len(eventsOfType(journal, events.TypeGoalAchieved)); count != 1 {
		fail("the goal was achieved %d times", count)
	}

	saved := strings.Fields(n.file(id, "effects"))
	for _, c := range workloadCalls(journal) {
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
		case strings.Contains(strings.ToLower(text), "no space left"):
			if len(ran) > 1 || kept {
				fail("%s met a full disk; it ran on %v, and is in the workspace: %t", c.effect, ran, kept)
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

type workloadCall struct {
	effect     string
	result     events.Part
	answeredBy string
}

// workloadCalls pairs each call, of which a reply has one, with the result that follows it.
func workloadCalls(journal []events.Event) (calls []workloadCall) {
	var effect string
	for _, e := range eventsOfType(journal, events.TypeMessage) {
		for _, part := range e.Body.(*events.MessageAdded).Message.Parts {
			switch part.Type {
			case events.PartToolCall:
				effect = string(workloadEffect.Find(part.Arguments))
			case events.PartToolResult:
				calls = append(calls, workloadCall{effect, part, e.Node.Name()})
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
