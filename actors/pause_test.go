package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

// growTree starts a goal with two sub-goals. One second in, the quick one has been
// achieved, and the slow one is in the first of two commands that take a minute each.
func growTree(l *lab, limits events.Limits) (quick, slow *lab) {
	l.allowance = 2
	parent := inTurn(says("done"), calls(delegate(subGoal{Condition: "Quick."}, subGoal{Condition: "Slow."})))
	slowWork := inTurn(says("slow is done"), calls(callTo("bash", effect{Say: "one", Seconds: 60})), calls(callTo("bash", effect{Say: "two", Seconds: 60})))
	l.worker = func(r request) reply {
		switch {
		case sessionOf(r) == l.id:
			return parent(r)
		case r.Has("Goal: Slow."):
			return slowWork(r)
		}
		return reply{Text: "quick is done"}
	}
	l.start()
	l.send(limited(limits))
	time.Sleep(time.Second)
	return l.children()[0], l.children()[1]
}

func (l *lab) requireBothReports() {
	l.t.Helper()
	for _, want := range []string{"quick is done", "slow is done", l.children()[0].id + ".patch", l.children()[1].id + ".patch",
		"sh 'merge.sh' " + l.children()[0].id + " " + l.children()[1].id} {
		equal(l, "mentions of "+want, strings.Count(string(l.lastWork().Body), want), 1)
	}
}

func TestATreePausesAndResumesTogether(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		began := time.Now()
		_, slow := growTree(l, events.Limits{})
		l.send(session.PauseGoal{})
		l.paused(events.PauseAborted)
		equal(l, "when the sub-goal paused", slow.paused(events.PauseAborted).UpdatedAt.Sub(began).Round(10*time.Second), time.Minute)
		equal(l, "its results", fmt.Sprint(slow.results()), "[one]")
		equal(l, "times that jobs were stopped", l.jobsStopped()+slow.jobsStopped(), 0)

		time.Sleep(time.Hour)
		l.crash()
		equal(l, "side effects during the pause", fmt.Sprint(l.effects()), "[one]")
		l.turn("How is it going?")

		resumed := time.Now()
		l.send(session.ResumeGoal{})
		time.Sleep(time.Second)
		equal(l, "what the parent waits for", l.view().Waiting.For, events.WaitChildren)
		view := l.achieved()
		equal(l, "time from the resume", view.UpdatedAt.Sub(resumed).Round(10*time.Second), time.Minute)
		equal(l, "side effects", fmt.Sprint(l.effects()), "[one two]")
		l.requireBothReports()
		equal(l, "steps charged to the goal, which leave out the plain turn", view.Goal.Steps, len(l.requests)-1)
	})
}

func TestAResumeThatOvertakesThePauseLosesNothing(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		growTree(l, events.Limits{})
		for range 3 {
			l.send(session.PauseGoal{})
			l.send(session.ResumeGoal{})
		}
		l.achieved()
		equal(l, "side effects", fmt.Sprint(l.effects()), "[one two]")
		l.requireBothReports()
	})
}

func TestALaterDeadlineReachesThePausedSubGoals(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		growTree(l, events.Limits{Deadline: time.Now().Add(time.Hour)})
		l.send(session.PauseGoal{})
		time.Sleep(2 * time.Hour)
		l.send(session.ResumeGoal{Limits: events.Limits{Deadline: time.Now().Add(time.Hour)}})
		l.achieved()
		l.requireBothReports()
	})
}

func TestAPausedTreeCanStillBeAbortedOrCleared(t *testing.T) {
	for _, command := range []session.Command{session.Abort{}, session.ClearGoal{}} {
		inLab(t, 32_000, func(l *lab) {
			_, slow := growTree(l, events.Limits{})
			l.send(session.PauseGoal{})
			time.Sleep(time.Hour)
			l.send(command)
			time.Sleep(time.Second)
			l.require(l.jobsStopped() > 0 && slow.jobsStopped() > 0, "%T left jobs running", command)
			equal(l, "reports", len(bodies[*events.ChildReported](l)), 2)

			l.send(goalOf("Something else."))
			l.achieved()
			equal(l, "side effects", fmt.Sprint(l.effects()), "[one]")
		})
	}
}

func TestTheWorkerIsToldWhenAPauseStoppedItsJobs(t *testing.T) {
	for _, command := range []session.Command{session.PauseGoal{}, session.Abort{}} {
		inLab(t, 32_000, func(l *lab) {
			l.worker = inTurn(says("done"), calls(callTo("bash", effect{Seconds: 5})))
			l.start()
			l.send(goalOf("anything"))
			time.Sleep(time.Second)
			l.send(command)
			l.paused(events.PauseAborted)
			stopped := l.jobsStopped() > 0
			equal(l, "jobs stopped", stopped, command == session.Abort{})
			l.send(session.ResumeGoal{})
			l.achieved()
			equal(l, "the worker was told", slices.ContainsFunc(l.asked(events.PurposeWork), func(r request) bool { return r.Has("background jobs") }), stopped)
		})
	}
}
