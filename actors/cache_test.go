package actors_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
)

const renewalTask = taskKind(events.PurposeRenewal)

// renewals lists how long after the start each renewal began.
func (l *lab) renewals() (after []time.Duration) {
	tasks := l.tasks()
	for _, t := range tasks {
		if t.kind == renewalTask {
			after = append(after, t.began.Sub(tasks[0].began))
		}
	}
	return after
}

func TestACacheIsRenewedThroughASlowCommand(t *testing.T) {
	withCache(t, "anthropic/worker", func(l *lab) {
		l.worker = rounds(3, 3, 10*time.Minute)
		view := l.achieve("anything")
		equal(l, "renewals", fmt.Sprint(l.renewals()), "[4m30s 9m0s]")
		equal(l, "steps: four of work, two renewals and a verdict", view.Goal.Steps, 7)
		renewal, before := l.asked(events.PurposeRenewal)[0], l.asked(events.PurposeWork)[2]
		l.require(renewal.MaxOutput == 1 && len(renewal.Messages) == len(before.Messages), "the renewal was %.300s", renewal.Body)
		replies := bodies[*events.MessageAdded](l)
		last := replies[len(replies)-1].Usage
		l.require(last.CacheRead > last.CacheWrite, "the step after the command used %+v", last)
	})
}

func TestRenewalsEndWhereTheyWouldNotPay(t *testing.T) {
	for name, c := range map[string]struct {
		model   string
		command time.Duration
		limits  events.Limits
		answer  *reply
		want    int
	}{
		"a quick command":           {command: 4 * time.Minute},
		"a cache that lasts":        {model: "openai/worker", command: 10 * time.Minute},
		"half the cost of a miss":   {command: 3 * time.Hour, want: 11},
		"the last step is for work": {command: time.Hour, limits: events.Limits{MaxSteps: 5}, want: 2},
		"the last tokens too":       {command: time.Hour, limits: events.Limits{MaxTokens: 5000}, want: 1},
		"the deadline":              {command: time.Hour, limits: events.Limits{Deadline: time.Date(2000, 1, 1, 0, 12, 0, 0, time.UTC)}, want: 2},
		"a renewal that fails":      {command: time.Hour, answer: &reply{Status: 500}, want: 1},
		"a renewal that misses":     {command: time.Hour, answer: &reply{Text: "I", Usage: &providertest.Usage{CacheWrite: 2000}}, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCache(t, cmp.Or(c.model, "anthropic/worker"), func(l *lab) {
				work := rounds(2, 2, c.command)
				l.worker = func(r request) reply {
					if c.answer != nil && r.Purpose == string(events.PurposeRenewal) {
						return *c.answer
					}
					return work(r)
				}
				l.start()
				l.send(session.PursueGoal{Goal: events.Goal{Condition: "anything", Limits: c.limits}})
				l.idle()
				equal(l, "renewals", len(l.renewals()), c.want)
			})
		})
	}
}

func TestAnAbortDoesNotWaitForARenewal(t *testing.T) {
	withCache(t, "anthropic/worker", func(l *lab) {
		l.worker = inTurn(func(request) reply { return reply{Delay: time.Hour} }, calls(callTo("bash", effect{Seconds: 3600})))
		l.start()
		l.send(goalOf("anything"))
		time.Sleep(4*time.Minute + 31*time.Second)
		l.require(l.running(renewalTask), "no renewal is under way")
		l.send(session.Abort{})
		l.paused(events.PauseAborted)
		l.require(!l.running(renewalTask), "the renewal goes on")
	})
}

// A session that waits leaves memory, so nothing can renew its cache.
func TestWaitsAreBridgedByTheLongCache(t *testing.T) {
	withCache(t, "anthropic/worker", func(l *lab) {
		replies := []reply{calls(callTo("bash", effect{Bytes: 40_000}))}
		for i := range 5 {
			replies = append(replies, calls(rawTool("wait", fmt.Sprintf(`{"seconds":%d}`, 600+i))))
		}
		l.worker = inTurn(says("done"), replies...)
		view := l.achieve("anything")
		var long []bool
		for _, r := range l.asked(events.PurposeWork) {
			long = append(long, r.LongCache)
		}
		equal(l, "requests for an hour", fmt.Sprint(long), "[false false true true true true true]")
		l.require(view.Usage.CacheWrite1h > 8000 && view.Usage.CachedShare() > 0.6, "the usage is %+v", view.Usage)
		l.require(view.Usage.CostUSD > l.paid()-rounding && view.Usage.CostUSD < l.paid()+rounding, "it shows $%v of $%v", view.Usage.CostUSD, l.paid())
	})
}

func TestTheLifetimeFollowsWhatRenewalsCost(t *testing.T) {
	for every, wantLong := range map[int]bool{1: true, 20: false} {
		withCache(t, "anthropic/worker", func(l *lab) {
			l.worker = rounds(70, every, 8*time.Minute)
			l.achieve("anything")
			equal(l, fmt.Sprint("a long cache after the fold, with one slow step in ", every), l.lastWork().LongCache, wantLong)
			first := slices.IndexFunc(l.asked(events.PurposeWork), func(r request) bool { return r.LongCache })
			l.require(first < 0 || l.asked(events.PurposeWork)[first].Has("The work so far."), "the lifetime changed while the cache was warm")
		})
	}
}

func TestTheLikelyCostOfACallIsCloseToItsCost(t *testing.T) {
	withCache(t, "anthropic/worker", func(l *lab) {
		work := rounds(30, 1, time.Second)
		var likely []events.Usage
		state := new(session.State)
		l.worker = func(r request) reply {
			l.must(replayOnto(state, l.disk.journal(l.id)))
			w := session.World{Now: time.Now(), Settings: l.settings, Info: func(string) providers.Info { return providers.Info{Priced: true, Price: listPrice} }, Discovered: map[string]bool{l.model: true}, Place: session.PlaceGranted}
			usage, _ := state.LikelyCost(w, session.Next(state, w))
			likely = append(likely, usage)
			answer := work(r)
			answer.Text = strings.Repeat("word", 1000)
			return answer
		}
		l.achieve("anything")
		for i, call := range slices.DeleteFunc(l.tasks(), func(t task) bool { return t.kind != workTask }) {
			ratio := likely[i].CostUSD / call.usage.CostUSD
			l.require(0.8 < ratio && ratio < 1.25, "call %d used %+v, and was expected to use %+v", i, call.usage, likely[i])
		}
	})
}
