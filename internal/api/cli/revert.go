package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/node"
	"harness-node/internal/util/clock"
)

func (a *app) revertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revert SESSION",
		Short: "Undo what a session or a run changed in your folder",
		Long: `Undo what a session or a run changed in your folder, in git's own files too.

Your own changes stay, and a file that both of you changed is named. A session has to be idle.`,
		Example: "  harness-node diff ses_01a2b3\n  harness-node revert ses_01a2b3",
	}
	return a.withJSON(a.onSessionOrRun(cmd, func(ctx context.Context, c *client.Client, id string, ofRun bool) error {
		if ofRun {
			if err := endRun(ctx, c, id); err != nil {
				return err
			}
		}
		done, err := c.Revert(ctx, id)
		if err != nil {
			return err
		}
		report := "Reverted: " + done.Summary() + "."
		for _, kept := range done.Kept {
			report += fmt.Sprintf("\n  kept %s: %s", term.Line(kept.Path), term.Line(kept.Reason))
		}
		if done.Backup != "" {
			report += "\nThe other version of each file is in " + term.Line(done.Backup)
		}
		return a.result(done, report)
	}))
}

// endRun stops a run whose process was killed, and which so still counts as at work.
func endRun(ctx context.Context, c *client.Client, id string) error {
	ctx, cancel := context.WithTimeout(ctx, abortTimeout)
	defer cancel()
	for err := c.Abort(ctx, id); ; err = clock.Sleep(ctx, 20*time.Millisecond) {
		if err != nil {
			return err
		}
		if s, err := c.Session(ctx, id); err != nil || s.State == events.StateIdle {
			return err
		}
	}
}

// onSessionOrRun is onSession for a command that also serves the sessions of `run`. Each of those
// has a store of its own, on which it starts a node that takes up no work.
func (a *app) onSessionOrRun(cmd *cobra.Command, do func(ctx context.Context, c *client.Client, id string, ofRun bool) error) *cobra.Command {
	a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, _ []string) error { return do(ctx, c, id, false) })
	onNode := cmd.RunE
	return a.local(cmd, func(ctx context.Context, args []string) error {
		cfg, err := loadConfig()
		if err != nil || a.server != "" {
			return onNode(cmd, args)
		}
		prefix, err := fullPrefix(args[0])
		if err != nil {
			return err
		}
		if runs, _ := findRuns(runsDir(cfg), prefix); len(runs) == 0 {
			return onNode(cmd, args)
		}
		store, err := openRunStore(cfg, args[0])
		if err != nil {
			return err
		}
		cfg.WorkdirRoots = []string{store.workdir}
		n, err := a.embed(ctx, cfg, node.Options{DataDir: store.dir, Passive: true})
		if err != nil {
			return err
		}
		defer n.Close()
		return do(ctx, n.Client, store.sessionID, true)
	})
}
