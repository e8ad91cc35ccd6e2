package cli

import (
	"context"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
)

func (a *app) eventsCommand() *cobra.Command {
	var stream client.Stream
	var fromNow bool
	cmd := &cobra.Command{
		Use:     "events [SESSION]",
		Short:   "Print the events of all sessions or of one, as JSON lines",
		Example: `  harness-node events --new --type goal.achieved,goal.paused`,
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeSession(),
	}
	cmd.Flags().StringSliceVar(&stream.Types, "type", nil, "only events of these `types`; goal.* stands for all that start so")
	cmd.Flags().BoolVar(&fromNow, "new", false, "skip what has already happened")
	cmd.Flags().BoolVar(&stream.StoredOnly, "stored", false, "end at the last stored event")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if len(args) > 0 {
			if stream.Session, err = resolve(ctx, c, args[0]); err != nil {
				return err
			}
		}
		if fromNow {
			stream.From = client.FromNow
		}
		for update, err := range c.Follow(ctx, stream) {
			if err == nil {
				a.out.Printf("%s\n", term.CleanJSON(update.JSON))
				err = a.out.Err()
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
