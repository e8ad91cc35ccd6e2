package actors

import (
	"context"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// revert leaves its request to wait for the revert, or says why there is none.
func (a *sessionActor) revert() error {
	answer, err := a.accept()
	switch {
	case err != nil:
		return err
	case answer.err == nil && a.Workdir.Reverting:
		a.reverting, a.handling = append(a.reverting, a.handling), nil
	case answer.err == nil: // a repeated request gets the answer of the first
		answer.Reverted, answer.err = a.revertedAfter(answer.Seq)
		fallthrough
	default:
		a.answer(answer)
	}
	return nil
}

// revertedAfter reads how the revert ended that the event numbered seq asked for.
func (a *sessionActor) revertedAfter(seq uint64) (events.Reverted, error) {
	for {
		seq++
		var e events.Event
		record, err := a.Store.Get(a.life, a.id, seq)
		if err == nil {
			err = e.UnmarshalJSON(record.Data)
		}
		if err != nil {
			return events.Reverted{}, err
		}
		if done, ok := e.Body.(*events.FilesReverted); ok {
			return done.Reverted, revertError(done)
		}
	}
}

func revertError(done *events.FilesReverted) error {
	if done.Error == "" {
		return nil
	}
	return refusal.New(refusal.Conflict, "the revert is not complete: %s", done.Error)
}

// answerRevert answers the requests that wait for a revert, if this event has ended it.
func (a *sessionActor) answerRevert(body events.Body) {
	if done, ok := body.(*events.FilesReverted); ok {
		a.releaseReverting(response{Result: session.Result{Seq: a.Seq, Reverted: done.Reverted}, err: revertError(done)})
	}
}

func (a *sessionActor) releaseReverting(answer response) {
	for _, r := range a.reverting {
		a.respond(r, answer)
	}
	a.reverting = nil
}

func (env *taskEnv) revertFiles(ctx context.Context, t session.RevertFiles) session.Outcome {
	env.Workspaces.StopJobs(env.sessionID)
	reverted, checkpoint, err := env.Workspaces.Revert(ctx, env.sessionID, t.Workdir, t.Checkpoint)
	done := &events.FilesReverted{Reverted: reverted, Checkpoint: checkpoint}
	if err != nil {
		done.Error = session.ErrorText(err)
	}
	if t.Partial {
		done.Kept = append(done.Kept, events.KeptFile{Path: ".", Reason: "there is no record of what the session changed under an earlier version"})
	}
	return session.Facts{done}
}
