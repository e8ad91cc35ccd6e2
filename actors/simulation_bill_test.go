package actors_test

import (
	"fmt"
	"slices"
	"time"

	"harness-node/events"
	"harness-node/providers/providertest"
)

// addBilling gives some runs a cache that expires with commands that outlast it, and a
// flex tier that is often full. It wraps the scripts, and has dice of its own.
func (s *simulation) addBilling(d dice) {
	s.server.Cache = s.priced && s.model == "anthropic/worker" && !d.oneIn(4)
	for _, model := range s.models {
		model.Price.CacheRead = new(*model.Price.Input / 10)
	}
	work, renew := s.worker, s.faulty(func(*agent) reply { return reply{Text: "I"} })
	s.worker = func(r request) reply {
		if r.Purpose == string(events.PurposeRenewal) {
			return renew(r)
		}
		a, answer := s.agent(sessionOf(r)), work(r)
		if s.server.Cache && len(answer.Calls) > 0 && a.dice.oneIn(2) {
			a.said++
			// Some end while their renewal is under way.
			slow := effect{Say: fmt.Sprint("slow", a.said, "-", a.name), Seconds: pick(a.dice, 269, 270, 480, 2000)}
			answer.Calls = slices.Insert(answer.Calls, 0, callTo("bash", slow))
		}
		return answer
	}
	for _, script := range []*func(request) reply{&s.worker, &s.summarizer, &s.judge} {
		served := *script
		*script = func(r request) reply {
			d := s.agent(sessionOf(r)).dice
			if r.Flex && d.oneIn(3) {
				return reply{Status: 503, Delay: time.Duration(1 + d.IntN(int(time.Second)))}
			}
			answer := served(r)
			answer.Standard = r.Flex && d.oneIn(5)
			return answer
		}
	}
}

// renewalsServeACommand requires that a renewal begins only while a tool or a check
// runs, and that no other model call begins before it has ended.
func renewalsServeACommand(r *record) {
	for _, renewal := range r.tasks {
		if renewal.kind != renewalTask {
			continue
		}
		awaitsJob := false
		for _, e := range r.all[:renewal.after] {
			if wait, ok := e.Body.(*events.WaitStarted); ok || is[*events.MessageAdded](e) {
				awaitsJob = ok && wait.Job != ""
			}
		}
		r.hold(awaitsJob || slices.ContainsFunc(r.tasks, func(t task) bool {
			return !t.callsModel() && !t.began.After(renewal.began) && !t.ended.Add(instant).Before(renewal.began)
		}), renewal.after, "a renewal begins with no command running")
		r.hold(!slices.ContainsFunc(r.tasks, func(t task) bool {
			return t.callsModel() && t.began.After(renewal.began) && t.began.Before(renewal.ended)
		}), renewal.after, "a model call begins during a renewal")
	}
}

// flexFollowsTheGoal requires that only a goal which asks for flex gets it, that it always
// does when it has no deadline, and that the last of its time goes to the standard tier.
func flexFollowsTheGoal(r *record) {
	for _, t := range r.tasks {
		if t.request == nil || t.kind == summaryTask { // the calls for one summary go by the terms under which the first began
			continue
		}
		s := r.standings[t.after]
		wanted := s.forGoal() && s.goal.Flex != nil && *s.goal.Flex && (t.request.Wire == providertest.Responses || t.request.Wire == providertest.Gemini)
		if !wanted || s.goal.Deadline.IsZero() {
			r.hold(t.request.Flex == wanted, t.after, "a call for %s has flex %v", t.kind, t.request.Flex)
		} else if span := s.goal.Deadline.Sub(r.all[s.since-1].Time); s.goal.Deadline.Sub(t.began) < span/4 {
			r.hold(!t.request.Flex, t.after, "a call for %s asks for flex just before the deadline", t.kind)
		}
		r.hold(t.request.Flex || t.usage.Flex == 0, t.after, "a call is priced as flex, unasked")
	}
}

func underLimit(s standing) bool {
	return s.forGoal() && (s.goal.MaxTokens > 0 || s.goal.MaxCostUSD > 0 || s.goal.MaxSteps < 100)
}

func renewsUnderLimit(r *record, t task) bool {
	return t.kind == renewalTask && t.usage.CacheRead > 0 && underLimit(r.standings[t.after])
}

func usesFlexUnderLimit(r *record, t task) bool {
	return t.usage.Flex > 0 && underLimit(r.standings[t.after])
}

func waitsForFlex(r *record) bool {
	return slices.ContainsFunc(r.own, func(e events.Event) bool {
		stalled, ok := e.Body.(*events.GoalStalled)
		return ok && stalled.NoCapacity
	})
}
