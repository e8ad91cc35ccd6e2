package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/events"
)

func in(batch string) events.SessionCreated {
	return events.SessionCreated{Payer: events.Payer{Batch: batch}}
}

// started lists the goals in the order of their first model calls.
func (f *fleet) started() (names []string) {
	for _, t := range f.nodes[0].ledger.tasks {
		if name := f.viewOf(t.session).Goal.Condition; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func slowly(text string, d time.Duration) func(request) reply {
	return func(request) reply { return reply{Text: text, Delay: d} }
}

func TestPriorityComesFirstAndBatchesTakeTurns(t *testing.T) {
	inFleet(t, 1, 1, func(f *fleet) {
		f.worker = slowly("done", time.Minute)
		f.submit("first", in(""), events.Goal{})
		for _, batch := range []string{"a", "b"} {
			f.setLimit(budget.Limit{Name: batch})
			for i := range 3 {
				f.submit(fmt.Sprint(batch, i), in(batch), events.Goal{})
			}
		}
		f.submit("urgent", events.SessionCreated{Priority: 1}, events.Goal{})
		f.submit("last", events.SessionCreated{Priority: -1}, events.Goal{})
		start := time.Now()
		f.await("all goals", f.disk.atRest)
		equal(f.lab, "order", strings.Join(f.started(), " "), "first urgent a0 b0 a1 b1 a2 b2 last")
		f.require(time.Since(start) < 9*time.Minute+2*time.Second, "nine goals of a minute took %s", time.Since(start))
	})
}

func TestASignalAndATimerWaitForAPlace(t *testing.T) {
	inFleet(t, 1, 1, func(f *fleet) {
		f.worker = inTurn(says("done"), calls(rawTool("wait", `{"signal":"go"}`)), calls(rawTool("wait", `{"seconds":10}`)), reply{Text: "done", Delay: time.Minute})
		signalled, timed := f.submit("signalled", in(""), events.Goal{}), f.submit("timed", in(""), events.Goal{})
		f.submit("busy", in(""), events.Goal{})
		time.Sleep(5 * time.Second)
		f.must(f.nodes[0].Send(f.t.Context(), signalled.id, session.Signal{SignalReceived: events.SignalReceived{Name: "go"}}))
		time.Sleep(10 * time.Second)
		for _, l := range []*lab{signalled, timed} {
			view := f.viewOf(l.id)
			f.require(view.Status() == events.StatusQueued && view.Waiting.For == events.WaitRoom, "it is %s, %+v", view.Status(), view.Waiting)
		}
		f.await("all goals", f.disk.atRest)
		equal(f.lab, "status", f.viewOf(timed.id).Status(), events.StatusAchieved)
	})
}

func TestAQueuedGoalPausesAtItsDeadlineWithoutStarting(t *testing.T) {
	inFleet(t, 1, 1, func(f *fleet) {
		f.worker = slowly("done", 2*time.Minute)
		f.submit("busy", in(""), events.Goal{})
		late := f.submit("late", events.SessionCreated{Place: events.Place{Repo: "app"}}, events.Goal{Limits: events.Limits{Deadline: time.Now().Add(time.Minute)}})
		time.Sleep(time.Minute + time.Second)
		equal(f.lab, "pause", f.viewOf(late.id).Goal.PauseReason, events.PauseBudget)
		equal(f.lab, "started", strings.Join(f.started(), " "), "busy")
	})
}

func TestACloneIsTriedAgainOnlyIfItsFailureMayPass(t *testing.T) {
	inFleet(t, 1, 1, func(f *fleet) {
		from := func(repo string) *lab {
			return f.submit(repo, events.SessionCreated{Place: events.Place{Repo: repo}}, events.Goal{})
		}
		down, gone, flaky := from("down"), from("gone"), from("flaky")
		start := time.Now()
		time.Sleep(time.Minute)
		equal(f.lab, "flaky", f.viewOf(flaky.id).Status(), events.StatusAchieved)
		equal(f.lab, "gone", f.viewOf(gone.id).Goal.PauseDetail, "repository not found")
		equal(f.lab, "down", f.viewOf(down.id).Waiting.For, events.WaitWorkspace)
		f.await("the last try", f.disk.atRest)
		equal(f.lab, "down", f.viewOf(down.id).Goal.PauseDetail, "the server answered 503")
		f.require(time.Since(start) > 50*time.Minute && time.Since(start) < 70*time.Minute, "it tried for %s", time.Since(start))
	})
}

func TestAGoalKeepsItsWorkdirWhileItWaits(t *testing.T) {
	inFleet(t, 1, 10, func(f *fleet) {
		f.worker = inTurn(says("done"), calls(rawTool("wait", `{"signal":"never"}`)))
		at := func(dir string) *lab {
			return f.submit(dir, events.SessionCreated{Place: events.Place{Workdir: dir}}, events.Goal{})
		}
		holder := at("/src/app")
		time.Sleep(time.Minute)
		above, below, beside := at("/src"), at("/src/app/web"), at("/src/apple")
		time.Sleep(time.Minute)
		f.nodes[0].kill()
		f.join("node0")
		time.Sleep(time.Minute)
		equal(f.lab, "beside", f.viewOf(beside.id).Status(), events.StatusAchieved)
		equal(f.lab, "above", f.viewOf(above.id).Waiting.For, events.WaitWorkdir)
		equal(f.lab, "below", f.viewOf(below.id).Waiting.Detail, holder.id+" is at work there")
		f.must(f.nodes[1].Send(f.t.Context(), holder.id, session.Abort{}))
		time.Sleep(time.Second)
		equal(f.lab, "below", f.viewOf(below.id).Status(), events.StatusAchieved)
	})
}

// The replies cost many times what is expected of them, and nothing bounds how many goals run at once.
func TestACapHoldsThoughEveryEstimateIsLow(t *testing.T) {
	inFleet(t, 3, 1000, func(f *fleet) {
		const limit = 0.6
		f.worker = slowly(strings.Repeat("word", 8000), 10*time.Second)
		f.setLimit(budget.Limit{Name: "wide", MaxUSD: limit})
		for i := range 100 {
			f.submit(fmt.Sprint("goal", i), in("wide"), events.Goal{})
		}
		time.Sleep(10 * time.Minute)
		spent := 0.0
		for _, id := range f.disk.sessions() {
			spent += f.viewOf(id).OwnUsage.CostUSD
		}
		f.require(0.9*limit < spent && spent < 1.1*limit, "$%.3f were spent of $%g", spent, limit)
	})
}

func TestTheCapsOfAGoalBindLaterPrompts(t *testing.T) {
	inLab(t, 128_000, func(l *lab) {
		l.start()
		l.send(session.PursueGoal{Goal: events.Goal{Condition: "Anything.", Limits: events.Limits{MaxTokens: 20_000}}})
		l.achieved()
		l.worker = steps(100, 4000)
		l.send(prompt("And now much more."))
		view := l.idle()
		l.require(strings.Contains(view.LastTurn.Error, "max_tokens") && view.Usage.Total() < 30_000, "the turn ended %+v after %d tokens", view.LastTurn, view.Usage.Total())

		l.worker = says("done")
		for _, s := range []*lab{l, l.fork(view.Seq, "")} {
			held := s.send(prompt("Carry on.")).Session
			time.Sleep(time.Minute)
			s.require(strings.Contains(held.Held, "max_tokens") && s.view().Usage == view.Usage, "the prompt was not held: %+v", s.view())
			s.send(session.ResumeGoal{Limits: events.Limits{MaxTokens: 100_000}})
			s.require(s.completed().Goal.Achieved && s.lastWork().Has("Carry on."), "the prompt did not run under a higher cap")
		}
	})
}

func TestASubGoalThatIsResumedIsChargedToItsParent(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.allowance = 1
		parent, child := inTurn(says("done"), calls(delegate(subGoal{Condition: "Half."}))), inTurn(says("done"), reply{Status: 400})
		l.worker = func(r request) reply {
			if sessionOf(r) == l.id {
				return parent(r)
			}
			return child(r)
		}
		l.achieve("Both halves.")
		half := l.children()[0]
		half.paused(events.PauseProviderError)
		half.send(session.ResumeGoal{})
		spent := half.achieved().OwnUsage.Total()
		time.Sleep(time.Second)
		equal(l, "the parent's usage", l.view().Usage.Total(), l.view().OwnUsage.Total()+spent)
		l.require(spent > 0, "the sub-goal spent nothing")
	})
}
