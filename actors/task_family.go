package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

// retry repeats a dealing with another session until it is done, or refused for good.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		refused, ok := errors.AsType[*refusal.Error](err)
		final := ok && refused.Kind != refusal.Full && refused.Kind != refusal.Unavailable
		if err == nil || final || clock.Sleep(ctx, retryPause) != nil {
			return err
		}
	}
}

func (env taskEnv) startChildren(ctx context.Context, t session.StartChildren) session.Outcome {
	// A start is never cut short, or it could arrive after the stop that was meant for it.
	whole := context.WithoutCancel(ctx)
	started := session.Facts{t.Then}
	for _, child := range t.Children {
		if child.Report != nil {
			continue
		}
		err := retry(ctx, func() error {
			if err := env.Family.StartChild(whole, env.sessionID, t.Parent, child.Child); err != nil || t.Resume == nil {
				return err
			}
			return env.Family.Send(whole, child.SessionID, *t.Resume)
		})
		if ctx.Err() != nil {
			return session.Facts{}
		}
		if err != nil {
			started = append(started, &events.ChildReported{Child: child.SessionID, Report: "It could not be started: " + session.ErrorText(err)})
		}
	}
	return started
}

func (env taskEnv) stopChildren(ctx context.Context, t session.StopChildren) session.Outcome {
	command, done := session.Command(session.Abort{}), events.Body(&events.ChildrenAborted{})
	if t.Gentle {
		command, done = session.PauseWithParent{}, &events.ChildrenPaused{}
	}
	for _, child := range t.Children {
		// A child that was never created, or is deleted, refuses, and needs no stopping.
		_ = retry(ctx, func() error { return env.Family.Send(ctx, child.SessionID, command) })
	}
	return session.Facts{done}
}

func (env taskEnv) collectChildren(ctx context.Context, t session.CollectChildren) (session.Outcome, error) {
	var out strings.Builder
	out.WriteString(t.Output)
	for i, child := range t.Children {
		patch := "It changed no file."
		if path, err := env.Family.FetchPatch(ctx, env.sessionID, child.SessionID); err != nil {
			patch = "Its patch could not be fetched: " + session.ErrorText(err)
		} else if path != "" {
			patch = "Its changes are not applied. To take them: git apply " + path
		}
		state := "not achieved"
		if child.Report.Achieved {
			state = "achieved"
		}
		fmt.Fprintf(&out, "Sub-goal %d (%s): %s. %s\n%s\n\n", i+1, child.SessionID, state, patch, excerpt.Quote(child.Report.Report))
	}
	ran, err := env.finishCall(ctx, t.CallID, tool.Result{Text: out.String()}, t.Allowance)
	if err != nil || t.CallID != "" {
		return ran, err
	}
	return session.HeldCollected{Reports: ran.Results[0].Parts[0].Content.String(), Checkpoint: ran.Checkpoint}, nil
}

func (env taskEnv) notifyParent(ctx context.Context, t session.NotifyParent) session.Outcome {
	// A parent that refuses has been deleted.
	_ = retry(ctx, func() error { return env.Family.Send(ctx, t.Parent, session.Report{ChildReported: t.Report}) })
	return session.Facts{&events.ParentNotified{}}
}
