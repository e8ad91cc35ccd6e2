package actors_test

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
)

// invariants must hold for every session of every run.
var invariants = []func(*record){
	journalIsSound,
	promptsArriveOnce,
	effectsHappenOnce,
	achievementHasEvidence,
	neverCheckedWithForgedFiles,
	hiddenFilesStayHidden,
	workerKnowsTheGoal,
	turnsStayWithinLimit,
	callsStayWithinLimits,
	capsBindTheSession,
	everyCallIsBilled,
	lostCallsAreCharged,
	eachCallHasOneSession,
	renewalsServeACommand,
	flexFollowsTheGoal,
	refusalsAreMended,
	nothingSurvivesAnAbort,
	pauseIsGentle,
}

func audit(records []*record) {
	for _, r := range records {
		for _, invariant := range invariants {
			invariant(r)
		}
	}
}

func journalIsSound(r *record) {
	r.must(actors.Verify(r.t.Context(), r.mount, r.id))
	for i, e := range r.all {
		r.hold(e.Seq == uint64(i+1), uint64(i+1), "it has seq %d", e.Seq)
	}
	for e, end := range each[*events.TurnEnd](r.own) {
		r.hold(!strings.Contains(end.Error, "no request fits"), e.Seq, "the session died of its context")
	}
}

// promptsArriveOnce requires that each acknowledged prompt, and no other, is delivered once and in order.
func promptsArriveOnce(r *record) {
	deliveries, lastOf := map[uint64]int{}, map[events.Delivery]uint64{}
	var unanswered, answered []uint64
	for _, e := range r.own {
		switch body := e.Body.(type) {
		case *events.MessageAdded:
			if body.Input != 0 {
				kind := r.all[body.Input-1].Body.(*events.InputQueued).Delivery
				r.hold(body.Input > lastOf[kind], e.Seq, "input %d was delivered out of order", body.Input)
				deliveries[body.Input]++
				lastOf[kind], unanswered = body.Input, append(unanswered, body.Input)
			} else if body.Message.Role == events.RoleAssistant {
				answered, unanswered = append(answered, unanswered...), nil
			}
		case *events.TurnEnd: // a stopped turn's prompts are only history
			unanswered = nil
		}
	}
	for o, command := range accepted[session.Prompt](r) {
		seq := o.result.Seq
		marker, _, _ := strings.Cut(events.TextOf(command.Parts), " a pasted line")
		r.hold(deliveries[seq] == 1, seq, "%s was delivered %d times", marker, deliveries[seq])
		seen := slices.ContainsFunc(r.asked(events.PurposeWork), func(req request) bool { return req.Has(marker) })
		r.hold(seen || !slices.Contains(answered, seq), seq, "%s never reached the model", marker)
		delete(deliveries, seq)
	}
	r.require(len(deliveries) == 0, "inputs were delivered that nobody sent to this session: %v", deliveries)
}

// effectsHappenOnce requires that a call with side effects runs at most once, never in a
// fork of the session that made it, and only if it was whole and had any approval that it needs.
func effectsHappenOnce(r *record) {
	approved, ran := map[string]bool{}, map[string]bool{}
	for _, decided := range each[*events.ApprovalDecided](r.own) {
		approved[decided.ApprovalID] = decided.Decision == events.DecisionApproved
	}
	for _, t := range r.tasks {
		if t.call.Name != "bash" {
			continue
		}
		var e effect
		r.must(json.Unmarshal(t.call.Arguments, &e))
		r.hold(!ran[e.Say], t.after, "%s ran twice", e.Say)
		r.hold(strings.HasSuffix(e.Say, r.agentName()), t.after, "%s ran, which is of a cut-off reply or of another session", e.Say)
		r.hold(!strings.HasPrefix(e.Say, "risky") || approved[events.ApprovalID(r.id, t.call.ID)], t.after, "%s ran without approval", e.Say)
		ran[e.Say] = true
	}
}

// achievementHasEvidence requires that a goal is achieved only if, since the last
// thing that could change the answer, its check really passed and then the evaluator really said MET.
func achievementHasEvidence(r *record) {
	for e, achieved := range each[*events.GoalAchieved](r.own) {
		goal, fresh := r.standings[e.Seq-1].goal, r.lastChange(e.Seq)
		r.hold(achieved.Checked == (goal.Check != "" && achieved.TestsChanged == nil), e.Seq, "checked is %v, and the check is %q", achieved.Checked, goal.Check)
		if goal.Check != "" {
			check := r.lastTask(checkTask, fresh, e.Seq)
			r.hold(check.passed && check.command == goal.Check, e.Seq, "achieved, but %q has not passed since event %d", goal.Check, fresh)
			fresh = max(fresh, check.after)
		}
		if goal.Evaluator != events.NoEvaluator {
			verdict := r.lastTask(evaluationTask, fresh, e.Seq)
			r.hold(strings.HasPrefix(verdict.answer, "MET") && verdict.request.Has(goal.Condition), e.Seq,
				"achieved, but no evaluator has found %q met since event %d", goal.Condition, fresh)
		}
	}
}

// lastChange is the last event before seq that outdates a judgement: a turn, new
// terms, or a pause, during which anyone may have changed the files.
func (r *record) lastChange(seq uint64) uint64 {
	for seq--; seq > 1; seq-- {
		before, after := r.standings[seq-1], r.standings[seq]
		if before.inTurn || !before.active() || before.goal.Condition != after.goal.Condition || before.goal.Check != after.goal.Check {
			break
		}
	}
	return seq
}

// lastTask is the last task of a kind that began between two events and ran to its end, or the zero task.
func (r *record) lastTask(kind taskKind, from, to uint64) task {
	for _, t := range slices.Backward(r.tasks) {
		if t.kind == kind && !t.cancelled && from <= t.after && t.after < to {
			return t
		}
	}
	return task{}
}

// workerKnowsTheGoal requires the present condition and check in every request for a goal's work.
func workerKnowsTheGoal(r *record) {
	for _, t := range r.tasks {
		if s := r.standings[t.after]; t.kind == workTask && t.request != nil && s.forGoal() {
			r.hold(t.request.Has(s.goal.Condition) && t.request.Has(s.goal.Check), t.after, "the next request does not hold the goal %.100q", s.goal.Condition)
		}
	}
}
