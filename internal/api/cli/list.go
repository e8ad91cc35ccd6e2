package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/api/cli/transcript"
	"harness-node/internal/util/words"
)

const (
	defaultListLimit = 50
	listPageSize     = 500
	// narrowWidth is the width below which a list has no room for times and spend.
	narrowWidth = 100
)

// urgent are the statuses in which a session goes no further without a person.
var urgent = []events.Status{events.StatusApproval, events.StatusPaused, events.StatusFailed}

// needsPerson also holds for work whose node is down, whatever its status says.
func needsPerson(s events.Session) bool {
	return slices.Contains(urgent, s.Status()) || s.Stranded && s.State != events.StateIdle
}

var statusStyles = map[events.Status]term.Style{
	events.StatusApproval: term.Magenta.Strong(),
	events.StatusPaused:   term.Yellow.Strong(),
	events.StatusFailed:   term.Red.Strong(),
	events.StatusWaiting:  term.Cyan,
	events.StatusRunning:  term.Blue,
	events.StatusQueued:   term.Dim,
	events.StatusAchieved: term.Green,
	events.StatusIdle:     term.Dim,
}

func (a *app) listCommand() *cobra.Command {
	var filter client.Filter
	var statuses, causes []string
	var attention bool
	var limit uint
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List sessions, those that need attention first",
		Example: "  harness-node list --attention\n  harness-node list --status running,waiting --label team=web --json",
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&statuses, "status", "s", nil, "only these `statuses`: "+strings.Join(statusNames(), ", "))
	flags.BoolVarP(&attention, "attention", "a", false, "only sessions that need a person: approval, paused, failed, or with their node down")
	flags.StringSliceVar(&causes, "cause", nil, "only these `causes` of a status, such as budget, provider_error, ready or node_down")
	flags.StringVar(&filter.Search, "search", "", "only sessions that match all these `words`: text, NAME=VALUE or the start of an ID")
	labelFlag(flags, &filter.Labels, "only sessions with this label, as `NAME[=VALUE]`; may be repeated")
	flags.StringVar(&filter.Parent, "parent", "", "only the sub-goals of this `session`")
	flags.StringVar(&filter.Batch, "batch", "", "only the sessions of the batch with this `name`")
	flags.UintVarP(&limit, "limit", "n", defaultListLimit, "at most `N` sessions; 0, the default with --json, lists all")
	cmd.MarkFlagsMutuallyExclusive("status", "attention")
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statusNames(), cobra.ShellCompDirectiveNoFileComp))

	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if filter.Statuses, err = parseStatuses(statuses); err != nil {
			return err
		}
		for _, cause := range causes {
			filter.Causes = append(filter.Causes, events.Cause(cause))
		}
		wanted := func(events.Session) bool { return true }
		if attention {
			filter.Statuses, wanted = slices.Concat(urgent, []events.Status{events.StatusWaiting, events.StatusRunning, events.StatusQueued}), needsPerson
		}
		if filter.Parent != "" {
			if filter.Parent, err = resolve(ctx, c, filter.Parent); err != nil {
				return err
			}
		}
		if a.json && !flags.Changed("limit") {
			limit = 0
		}
		return a.list(ctx, c, filter, wanted, int(limit))
	}))
}

func statusNames() (names []string) {
	for _, status := range events.Statuses() {
		names = append(names, string(status))
	}
	return names
}

// parseStatuses returns the named statuses, or all of them, from the most urgent.
func parseStatuses(names []string) ([]events.Status, error) {
	for _, name := range names {
		if !slices.Contains(statusNames(), name) {
			return nil, usagef("--status: %q is not one of %s", name, strings.Join(statusNames(), ", "))
		}
	}
	return slices.DeleteFunc(events.Statuses(), func(s events.Status) bool {
		return len(names) > 0 && !slices.Contains(names, string(s))
	}), nil
}

func (a *app) list(ctx context.Context, c *client.Client, filter client.Filter, wanted func(events.Session) bool, limit int) error {
	sessions, more, err := byUrgency(ctx, c, filter, wanted, limit)
	if err != nil {
		return err
	}
	now := time.Now()
	narrow := a.out.Width() < narrowWidth
	header := []string{"ID", "STATUS", "UPDATED", "SPENT", "GOAL", "WHY"}
	if narrow {
		header = slices.Delete(header, 2, 4)
	}
	err = table(a, sessions, "No session matches.", header, func(s events.Session) []term.Cell {
		row := []term.Cell{{Text: shortID(s.ID)}, statusCell(s)}
		if !narrow {
			row = append(row, term.Cells(words.Span(now.Sub(s.UpdatedAt))+" ago", transcript.Spend(s.Usage.Usage))...)
		}
		return append(row, a.topicCell(topic(s)), term.Cell{Text: statusReason(s)})
	})
	if err != nil || a.json || len(sessions) == 0 {
		return err
	}
	filter.Statuses = nil // the count says what the other statuses hold
	stats, err := c.Totals(ctx, filter)
	if err != nil {
		return err
	}
	a.errs.Printf("\nIn all, %s: %s · %s\n", words.Count(stats.Sessions, "session"), a.describeCounts(stats.ByStatus), events.DescribeCost(stats.CostUSD, stats.CostUnknown))
	if more {
		a.errs.Printf("Only the first %d are shown; --limit 0 shows all.\n", limit)
	}
	return nil
}

// byUrgency lists sessions from the most urgent status on, so that a limit never hides those.
func byUrgency(ctx context.Context, c *client.Client, filter client.Filter, wanted func(events.Session) bool, limit int) (sessions []events.Session, more bool, err error) {
	if filter.Limit = listPageSize; limit > 0 {
		filter.Limit = min(limit+1, listPageSize)
	}
	// One query for all statuses would come in the node's order, not by urgency.
	// One query for each status could miss a session whose status changes between
	// two of them. So the urgent statuses are asked for first, and then all again.
	queries := [][]events.Status{filter.Statuses}
	if limit > 0 {
		queries = append(slices.Collect(slices.Chunk(filter.Statuses, 1)), filter.Statuses)
	}
	seen := map[string]bool{}
	for _, filter.Statuses = range queries {
		for s, err := range c.Sessions(ctx, filter) {
			if err != nil {
				return nil, false, err
			}
			if seen[s.ID] || !wanted(s) {
				continue
			}
			if limit > 0 && len(sessions) == limit {
				return sessions, true, nil
			}
			seen[s.ID] = true
			sessions = append(sessions, s)
		}
	}
	rank := func(s events.Session) int { return slices.Index(events.Statuses(), s.Status()) }
	slices.SortStableFunc(sessions, func(a, b events.Session) int { return rank(a) - rank(b) })
	return sessions, false, nil
}

// describeCounts counts sessions by status, for standard error.
func (a *app) describeCounts(counts map[events.Status]int) string {
	var parts []string
	for _, status := range events.Statuses() {
		if n := counts[status]; n > 0 {
			parts = append(parts, a.errs.Paint(statusStyles[status], fmt.Sprint(words.Number(n), " ", status)))
		}
	}
	return strings.Join(parts, ", ")
}

func statusCell(s events.Session) term.Cell {
	return term.Cell{Text: string(s.Status()), Style: statusStyles[s.Status()]}
}

func (a *app) topicCell(topic string) term.Cell {
	return term.Cell{Text: term.Clip(term.Line(topic), a.out.Width()/4)}
}

// topic says what a session is about.
func topic(s events.Session) string {
	if s.Goal != nil {
		return s.Goal.Condition
	}
	return cmp.Or(labelList(s.Labels), "-")
}

func labelList(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return strings.Join(pairs, " ")
}

// statusReason explains a session's status.
func statusReason(s events.Session) string {
	if s.Stranded {
		return "its node " + s.Pin + " is down"
	}
	switch s.Status() {
	case events.StatusApproval:
		return s.Approval.Tool + ": " + transcript.Gist(s.Approval.Arguments)
	case events.StatusPaused:
		if s.Goal == nil || !s.Goal.Paused {
			return withDetail(string(events.PauseDamaged), s.Damage)
		}
		return withDetail(string(s.Goal.PauseReason), s.Goal.PauseDetail)
	case events.StatusFailed:
		return s.LastTurn.Error
	case events.StatusWaiting, events.StatusQueued:
		what := "for " + string(s.Waiting.For)
		if !s.Waiting.Until.IsZero() {
			what += ", up to " + words.Span(time.Until(s.Waiting.Until))
		}
		return withDetail(what, s.Waiting.Detail)
	case events.StatusAchieved:
		return cmp.Or(s.Goal.Evidence, events.DescribeEvidence(s.Goal.Checked))
	case events.StatusRunning:
		if s.Goal != nil && s.Goal.Active {
			return fmt.Sprintf("turn %d, step %d", s.Goal.Turns+1, s.Goal.Steps)
		}
	}
	return ""
}

func withDetail(text, detail string) string { return strings.TrimSuffix(text+": "+detail, ": ") }
