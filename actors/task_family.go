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
		if err == nil || isFinal(err) || clock.Sleep(ctx, retryPause) != nil {
			return err
		}
	}
}

// isFinal reports whether err is a refusal that another try would meet too.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Kind != refusal.Full && refused.Kind != refusal.Unavailable
}

func (env *taskEnv) startChildren(ctx context.Context, t session.StartChildren) session.Outcome {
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

func (env *taskEnv) stopChildren(ctx context.Context, t session.StopChildren) session.Outcome {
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

func (env *taskEnv) collectChildren(ctx context.Context, t session.CollectChildren) (session.Outcome, error) {
	var out strings.Builder
	out.WriteString(t.Output)
	var merge []string
	for i, child := range t.Children {
		work, err := env.Family.FetchWork(ctx, env.sessionID, child.SessionID)
		changes := describeWork(work)
		if err != nil {
			changes = "Its changes could not be fetched: " + session.ErrorText(err)
		} else if len(work.Files) > 0 {
			if merge == nil {
				merge = []string{"sh", shellWord(work.MergeScript)}
			}
			merge = append(merge, child.SessionID)
		}
		state := "not achieved"
		if child.Report.Achieved {
			state = "achieved"
		}
		fmt.Fprintf(&out, "Sub-goal %d (%s): %s. %s\nIts report:\n%s\n\n", i+1, child.SessionID, state, changes, excerpt.Quote(child.Report.Report))
	}
	if merge != nil {
		out.WriteString("None of this is in your files yet. This command merges it three ways, marks any conflicts, and leaves git's index alone. " +
			"Leave out the sub-goals that you do not want.\n" + strings.Join(merge, " "))
	}
	ran, err := env.finishCall(ctx, t.CallID, tool.Result{Text: out.String()}, t.Allowance)
	if err != nil || t.CallID != "" {
		return ran, err
	}
	return session.HeldCollected{Reports: ran.Results[0].Parts[0].Content.String(), Checkpoint: ran.Checkpoint}, nil
}

// maxListedFiles is how many of a child's files its parent is shown. The patch names them all.
const maxListedFiles = 50

func describeWork(work ChildWork) string {
	if work.Patch == "" {
		return "It changed no file."
	}
	files := strings.Join(work.Files[:min(len(work.Files), maxListedFiles)], "\n")
	if more := len(work.Files) - maxListedFiles; more > 0 {
		files += fmt.Sprintf("\nand %d more", more)
	}
	return fmt.Sprintf("Its patch is %s, with these files:\n%s", work.Patch, excerpt.Quote(files))
}

func shellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func (env *taskEnv) notifyParent(ctx context.Context, t session.NotifyParent) session.Outcome {
	// A parent that refuses has been deleted.
	_ = retry(ctx, func() error { return env.Family.Send(ctx, t.Parent, session.Report{ChildReported: t.Report}) })
	return session.Facts{&events.ParentNotified{Through: t.Through}}
}
