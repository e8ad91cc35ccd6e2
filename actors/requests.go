package actors

import (
	"cmp"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// accept journals the command in hand, and cancels the running task if the command has
// outdated it. A refusal is in the response; the error is the store's, and ends the actor.
func (a *sessionActor) accept() (response, error) {
	r := a.handling
	var answer response
	var body events.Body
	if answer.Seq, answer.err = a.Repeats(r.key, r.digest); answer.Seq != 0 {
		answer.Repeated = true
	} else if answer.err = cmp.Or(answer.err, a.refuseIfSuspended(r.command)); answer.err == nil {
		body, answer.err = a.Decide(a.world(), r.command)
	}
	if body == nil {
		return answer, nil
	}
	wasBusy := a.Busy()
	if err := a.append(events.Event{Key: r.key, Digest: r.digest, By: r.by, Body: body}); err != nil {
		return response{}, err
	}
	if a.running != nil && a.running.Cancelled(a.State, a.world()) {
		a.cancelTask()
	}
	if !wasBusy && a.Busy() {
		if err := a.announceWork(); err != nil {
			return response{}, err
		}
	}
	return response{Result: session.Result{Seq: a.Seq}}, nil
}

// acceptWork answers a Prompt or a PursueGoal as soon as it is stored.
func (a *sessionActor) acceptWork() error {
	answer, err := a.accept()
	if err == nil {
		err = a.answerListed(answer)
	}
	return err
}

// compact leaves its request to wait for the compaction, or says why there is none.
func (a *sessionActor) compact() error {
	answer, err := a.accept()
	switch {
	case err != nil:
		return err
	case answer.err == nil && answer.Seq != 0 && a.CompactRequest != nil:
		a.compacting, a.handling = append(a.compacting, a.handling), nil
		return nil
	case answer.Repeated:
		answer.Compaction.SkipReason = "this request has already been carried out"
	default:
		answer.Compaction.SkipReason = "the history has no more turns than are to be kept"
	}
	a.answer(answer)
	return nil
}

// steer first carries out as much of a stop as needs no waiting, so that the
// sender of an Abort is usually told of a session at rest.
func (a *sessionActor) steer() error {
	answer, err := a.accept()
	if err != nil {
		return err
	}
	if a.Stop != nil {
		if _, err = a.proceed(); err != nil {
			a.answer(answer)
			return err
		}
	}
	return a.answerListed(answer)
}

// answerListed first brings the entry up to what a command has stored, since its sender
// may next list the sessions through another node. This node's own lists need no write.
func (a *sessionActor) answerListed(answer response) (err error) {
	if answer.Seq != 0 && a.entry.marked && a.entry.seq != a.Seq && !a.Peers.Alone() {
		err = a.putEntry(a.State)
	}
	a.answer(answer)
	return err
}

func (a *sessionActor) answer(answer response) {
	a.respond(a.handling, answer)
	a.handling = nil
}

func (a *sessionActor) respond(r *request, answer response) {
	if answer.err == nil {
		answer.Session = new(a.View(a.world()))
	}
	r.reply <- answer
}

// answerCompact answers the requests that wait for a compaction, if this event has ended it.
func (a *sessionActor) answerCompact(body events.Body, summary *events.Message) {
	if len(a.compacting) == 0 || a.CompactRequest != nil {
		return
	}
	answer := response{Result: session.Result{Seq: a.Seq}}
	switch body := body.(type) {
	case *events.HistoryCompacted:
		answer.Compaction = events.Compaction{TurnsFolded: body.TurnsFolded, FirstID: body.FirstID, LastID: body.LastID, Summary: summary}
	case *events.CompactionFailed:
		if answer.Compaction.SkipReason = body.Error; !body.FreesNothing {
			answer.err = refusal.New(refusal.Upstream, "no summary could be had: %s", body.Error)
		}
	default:
		answer.err = refusal.New(refusal.Conflict, "the compaction was aborted")
	}
	a.releaseCompacting(answer)
}

func (a *sessionActor) releaseCompacting(answer response) {
	for _, r := range a.compacting {
		a.respond(r, answer)
	}
	a.compacting = nil
}
