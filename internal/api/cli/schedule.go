package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Submit a file of goals at set times",
		Example: `  harness-node schedule set nightly --cron "0 2 * * *" --timezone Europe/Berlin --file goals.yaml --batch-cost-usd 40
  harness-node schedule delete nightly`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.setScheduleCommand(), a.listSchedulesCommand(), a.deleteScheduleCommand())
	return cmd
}

func (a *app) setScheduleCommand() *cobra.Command {
	var s client.NewSchedule
	var defaults client.Submission
	var file string
	cmd := &cobra.Command{Use: "set NAME --cron TIMES --file FILE", Short: "Store a schedule, in place of any other of that name", Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	flags.StringVar(&s.Cron, "cron", "", "the `times`: five fields as in a crontab, or such as @daily or \"@every 90s\"")
	flags.StringVar(&s.Timezone, "timezone", "", "the `zone` of those times, such as Europe/Berlin (default UTC)")
	flags.StringVarP(&file, "file", "f", "", "the goals `file`, as for submit. It is read now, not at each firing")
	batchLimitFlags(flags, &s.BatchLimits)
	labelFlag(flags, &s.Labels, "label each batch with `NAME=VALUE`; may be repeated")
	submissionFlags(cmd, &defaults)
	flags.Lookup("push").Usage = "push each goal's changes to a new `branch` of this name, with the firing's time added"
	flags.Lookup("deadline").Hidden = true // the node says why a schedule can have none
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if s.Cron == "" || file == "" {
			return usagef("give both --cron and --file")
		}
		if err := locateHere(&defaults); err != nil {
			return err
		}
		entries, err := readGoals(ctx, file, defaults)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			s.Goals = append(s.Goals, entry.Submission)
		}
		stored, err := c.PutSchedule(ctx, args[0], s)
		if err != nil {
			return err
		}
		return a.result(stored, fmt.Sprintf("%s submits %s next at %s.", stored.Name, words.Count(len(stored.Goals), "goal"), firingTime(stored)))
	}))
}

func firingTime(s client.Schedule) string { return s.NextAt.Local().Format("2006-01-02 15:04:05 MST") }

func (a *app) listSchedulesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [NAME]", Short: "List the schedules, with their next and last firings", Args: cobra.MaximumNArgs(1)}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		schedules := make([]client.Schedule, 1)
		if len(args) == 1 {
			schedules[0], err = c.Schedule(ctx, args[0])
		} else {
			schedules, err = c.Schedules(ctx)
		}
		if err != nil {
			return err
		}
		return table(a, schedules, "There are no schedules.", []string{"NAME", "TIMES", "GOALS", "NEXT", "LAST BATCH", "NOTE"}, scheduleRow)
	}))
}

func scheduleRow(s client.Schedule) []term.Cell {
	var note term.Cell
	if s.Error != "" {
		note = term.Cell{Text: "refused: " + s.Error, Style: term.Red}
	} else if s.Skipped > 0 {
		note = term.Cell{Text: words.Count(s.Skipped, "firing") + " skipped while it ran", Style: term.Yellow}
	}
	return append(term.Cells(s.Name, s.Cron+" "+s.Timezone, words.Number(len(s.Goals)), firingTime(s), s.LastBatch), note)
}

func (a *app) deleteScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "End a schedule. The batches that it has started go on", Args: cobra.ExactArgs(1)}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return c.DeleteSchedule(ctx, args[0])
	})
}
