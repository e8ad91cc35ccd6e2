package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/words"
)

func (a *app) steeringCommands() []*cobra.Command {
	return []*cobra.Command{
		a.promptCommand(), a.pauseCommand(), a.resumeCommand(), a.abortCommand(), a.clearCommand(),
		a.approveCommand(), a.denyCommand(), a.signalCommand(), a.setModelCommand(), a.compactCommand(), a.forkCommand(),
	}
}

func (a *app) promptCommand() *cobra.Command {
	var prompt client.Prompt
	var nextTurn, follow bool
	cmd := &cobra.Command{
		Use:   "prompt SESSION TEXT",
		Short: "Send a message to a session; a busy one gets it at its next step",
		Long:  "Send a message to a session; a busy one gets it at its next step. A TEXT of - is read from standard input.",
		Args:  cobra.ExactArgs(2),
	}
	modelFlag(cmd.Flags(), &prompt.Model)
	cmd.Flags().BoolVar(&nextTurn, "next-turn", false, "let a busy session finish its turn first")
	cmd.Flags().BoolVarP(&follow, "wait", "w", false, "follow the session until it is idle")
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, args []string) error {
		text, err := textOrStdin(ctx, args[0])
		if err != nil {
			return err
		}
		if prompt.Parts = client.Text(text).Parts; nextTurn {
			prompt.Delivery = events.DeliverNextTurn
		}
		before, err := c.Session(ctx, id)
		if err != nil {
			return err
		}
		accepted, err := c.Prompt(ctx, id, prompt)
		switch {
		case err != nil:
			return err
		case accepted.Held != "":
			if err := a.result(accepted, "Stored for "+id+", but held until the limit is raised: "+accepted.Held); err != nil || !follow {
				return err
			}
			return exitUnfinished
		case follow:
			return a.follow(ctx, c, before)
		}
		return a.result(accepted, "Sent to "+id+".")
	}))
}

// sessionAction is a call of the client that changes one session.
type sessionAction func(c *client.Client, ctx context.Context, id string) error

// forEachSession makes cmd apply an action to each session that it names. If one
// session refuses, the others still get the action, and the command fails at the end.
func (a *app) forEachSession(cmd *cobra.Command, done string, apply sessionAction) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), a.completeSession()
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (failure error) {
		// A mistyped ID stops the command before it has changed anything.
		for i, typed := range args {
			id, err := resolve(ctx, c, typed)
			if err != nil {
				return err
			}
			args[i] = id
		}
		for _, id := range args {
			switch err := apply(c, ctx, id); {
			case client.StatusOf(err) != 0:
				failure = a.report(fmt.Errorf("%s: %w", id, err))
			case err != nil:
				return err
			default:
				if err := a.result(map[string]string{"session_id": id}, fmt.Sprintf(done, id)); err != nil {
					return err
				}
			}
		}
		return failure
	}))
}

func (a *app) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pause SESSION...", Short: "Pause a goal once its running tool has finished"}
	a.forEachSession(cmd, "Pausing %s.", func(c *client.Client, ctx context.Context, id string) error {
		_, err := c.PauseGoal(ctx, id)
		return err
	})
	return a.orWholeBatch(cmd, a.pauseBatch)
}

func (a *app) resumeCommand() *cobra.Command {
	var limits events.Limits
	var batchLimits client.BatchLimits
	cmd := &cobra.Command{
		Use:     "resume SESSION...",
		Short:   "Continue a paused goal, with higher limits if need be",
		Example: "  harness-node resume ses_01a2b3 --max-cost-usd 20\n  harness-node resume --batch go-1.26 --batch-cost-usd 80",
	}
	fieldFlags(cmd.Flags(), &limits)
	raiseOnly := cmd.Flags().Bool("raise-only", false, "apply each limit only to the goals that have a lower one")
	batchLimitFlags(cmd.Flags(), &batchLimits)
	a.forEachSession(cmd, "Resumed %s.", func(c *client.Client, ctx context.Context, id string) error {
		if batchLimits != (client.BatchLimits{}) {
			return usagef("--batch-cost-usd and --concurrency need --batch")
		}
		_, err := c.Resume(ctx, id, client.Resume{Limits: limits, RaiseOnly: *raiseOnly})
		return err
	})
	cmd.ValidArgsFunction = a.completeSession(events.StatusPaused)
	return a.orWholeBatch(cmd, func(ctx context.Context, c *client.Client, id string) error {
		if limits != (events.Limits{}) {
			return usagef("the limits of a batch are --batch-cost-usd and --concurrency; to raise a goal's own, name its session")
		}
		if *raiseOnly {
			return usagef("--raise-only is for the limits of goals, so it does not go with --batch")
		}
		return a.batchResult(c.ResumeBatch(ctx, id, batchLimits))
	})
}

func (a *app) abortCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "abort SESSION...", Short: "Stop the model call or tool at once, and pause the goal"}
	return a.forEachSession(cmd, "Aborted %s.", (*client.Client).Abort)
}

func (a *app) clearCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clear SESSION...", Short: "Remove a session's goal and keep its history"}
	return a.forEachSession(cmd, "Cleared the goal of %s.", (*client.Client).ClearGoal)
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete SESSION...", Short: "Remove a session for good, with its managed workspace"}
	return a.orWholeBatch(a.forEachSession(cmd, "Deleted %s.", (*client.Client).Delete), a.deleteBatch)
}

func (a *app) signalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "signal SESSION NAME [TEXT]",
		Short:   "End a session's wait for a named signal",
		Example: `  harness-node signal ses_01a2b3 ci "build 41 passed"`,
		Args:    cobra.RangeArgs(2, 3),
	}
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, args []string) error {
		accepted, err := c.Signal(ctx, id, client.Signal{Name: args[0], Text: optional(args, 1)})
		if err != nil {
			return err
		}
		said := fmt.Sprintf("Sent %s to %s.", args[0], id)
		if accepted.Awaits != "" {
			said += fmt.Sprintf(" Nothing matched: it still waits for %q.", accepted.Awaits)
		}
		return a.result(accepted, said)
	}))
}

func (a *app) setModelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set-model SESSION MODEL", Short: "Have another model make a session's next call", Args: cobra.ExactArgs(2)}
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, args []string) error {
		accepted, err := c.SetModel(ctx, id, events.ModelChanged{Model: args[0]})
		if err != nil {
			return err
		}
		return a.result(accepted, fmt.Sprintf("%s now works with %s.", id, args[0]))
	}))
}

func (a *app) compactCommand() *cobra.Command {
	var how client.Compact
	cmd := &cobra.Command{Use: "compact SESSION", Short: "Fold an idle session's older turns into a summary"}
	keep := cmd.Flags().Int("keep-turns", 0, "keep the last `N` turns whole (default compaction_keep_turns)")
	modelFlag(cmd.Flags(), &how.Model)
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		if cmd.Flags().Changed("keep-turns") {
			how.KeepTurns = keep
		}
		done, err := c.Compact(ctx, id, how)
		switch {
		case err != nil:
			return err
		case done.Summary == nil:
			return a.result(done, "Nothing was folded: "+done.SkipReason)
		}
		return a.result(done, fmt.Sprintf("Folded %s into this summary:\n\n%s", words.Count(done.TurnsFolded, "turn"), done.Summary.Text()))
	}))
}

func (a *app) forkCommand() *cobra.Command {
	var fork client.Fork
	var terms events.Goal
	cmd := &cobra.Command{
		Use:   "fork SESSION [GOAL]",
		Short: "Start a new session from a step of another, and print its ID",
		Long: `Start a new session from a step of another, and print its ID.
The fork goes on with its goal at once. A GOAL and the flags change that goal.`,
		Example: "  harness-node fork ses_01a2b3 --at 40 --model openai/gpt-5",
		Args:    cobra.RangeArgs(1, 2),
	}
	cmd.Flags().Uint64Var(&fork.Seq, "at", 0, "copy events up to this `seq`, as 'follow --json' shows it (default all)")
	modelFlag(cmd.Flags(), &fork.Model)
	fieldFlags(cmd.Flags(), &terms)
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, args []string) error {
		if terms.Condition = optional(args, 0); !goal.Empty(terms) {
			fork.Goal = &terms
		}
		s, err := c.Fork(ctx, id, fork)
		if err != nil {
			return err
		}
		defer a.hint("Start it with", a.nextStep(s))
		return a.result(s, s.ID)
	}))
}

// optional returns the i-th argument, if there is one.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
