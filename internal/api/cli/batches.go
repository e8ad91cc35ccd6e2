package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

var batchStyles = map[client.BatchStatus]term.Style{client.BatchRunning: term.Blue, client.BatchPaused: term.Yellow.Strong(), client.BatchDone: term.Green}

func (a *app) batchesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "batches [BATCH]", Short: "List batches, the newest first", Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		batches, err := namedBatches(ctx, c, optional(args, 0), 0)
		if err != nil {
			return err
		}
		return table(a, batches, "There are no batches.", []string{"BATCH", "STATUS", "CREATED", "ACHIEVED", "LEFT", "SPENT", "CAP", "WHY"}, batchRow)
	}))
}

// namedBatches is the batch with an ID or, with none, up to limit of the newest.
func namedBatches(ctx context.Context, c *client.Client, id string, limit int) ([]client.Batch, error) {
	if id == "" {
		return take(c.Batches(ctx), limit)
	}
	batch, err := c.Batch(ctx, id)
	return []client.Batch{batch}, err
}

func batchRow(b client.Batch) []term.Cell {
	total, left := countGoals(b)
	spent, limit, why := "-", "-", b.Reason // a cost of 0 may be that of a model without a price
	if b.CostUSD > 0 {
		spent = words.Dollars(b.CostUSD)
	}
	if b.MaxCostUSD > 0 {
		limit = words.Dollars(b.MaxCostUSD)
	}
	if paused := b.ByStatus[events.StatusPaused]; why == "" && paused > 0 {
		why = words.Count(paused, "goal") + " paused"
	}
	return append([]term.Cell{{Text: b.ID}, {Text: string(b.Status), Style: batchStyles[b.Status]}}, term.Cells(
		words.Span(time.Since(b.CreatedAt))+" ago", words.Number(b.ByStatus[events.StatusAchieved])+" of "+words.Number(total), words.Number(left), spent, limit, why,
	)...)
}

// orWholeBatch lets a command that names sessions take --batch in their place.
func (a *app) orWholeBatch(cmd *cobra.Command, apply func(ctx context.Context, c *client.Client, id string) error) *cobra.Command {
	id := cmd.Flags().String("batch", "", "apply it to the whole batch of this `name`")
	forSessions := cmd.RunE
	cmd.Use, cmd.Args = cmd.Name()+" {SESSION... | --batch NAME}", func(_ *cobra.Command, args []string) error {
		if (*id == "") == (len(args) == 0) {
			return usagef("give either a SESSION or --batch")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *id == "" {
			return forSessions(cmd, args)
		}
		a.started = true
		c, err := a.connect()
		if err != nil {
			return err
		}
		return explainConnection(c, apply(cmd.Context(), c, *id))
	}
	return cmd
}

func (a *app) pauseBatch(ctx context.Context, c *client.Client, id string) error {
	batch, err := c.PauseBatch(ctx, id)
	return a.batchResult(batch, err)
}

func (a *app) batchResult(batch client.Batch, err error) error {
	if err != nil {
		return err
	}
	return a.result(batch, report{Batch: &batch}.title()+".")
}

func (a *app) deleteBatch(ctx context.Context, c *client.Client, id string) error {
	if err := c.DeleteBatch(ctx, id); err != nil {
		return err
	}
	return a.result(map[string]string{"batch": id}, "Deleted batch "+id+" with all its sessions.")
}
