package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/goalfile"
)

// report is what a batch has come to. It is also what --json prints.
type report struct {
	// Batch is missing from a report on goals outside any batch.
	Batch *client.Batch `json:"batch,omitzero"`
	Goals []goalReport  `json:"goals"`
	Total reportTotal   `json:"total"`
}

type goalReport struct {
	ID        string        `json:"id,omitzero"`
	SessionID string        `json:"session_id"`
	Condition string        `json:"condition"`
	Repo      string        `json:"repo,omitzero"`
	Status    events.Status `json:"status"`
	// Reason says why a goal that is not achieved has its status.
	Reason   string          `json:"reason,omitzero"`
	Checked  bool            `json:"checked"`
	Evidence string          `json:"evidence,omitzero"`
	Changes  *events.Changes `json:"changes,omitzero"`
	Result   events.Result   `json:"result,omitzero"`
	spend

	session events.Session
}

type reportTotal struct {
	Goals    int                   `json:"goals"`
	ByStatus map[events.Status]int `json:"by_status"`
	Checked  int                   `json:"checked"`
	Pushed   int                   `json:"pushed"`
	spend
}

// spend is what some sessions' model calls came to.
type spend struct {
	// CostUSD is null if no call had a price, and too low if only some had: CostUnknown says either.
	CostUSD     *float64 `json:"cost_usd"`
	CostUnknown bool     `json:"cost_unknown,omitzero"`
	Tokens      int      `json:"tokens"`
	CachedShare float64  `json:"cached_share"`

	usage events.Usage
}

func spendOf(u events.Usage) spend {
	u.CostUnknown = u.Unpriced()
	s := spend{CostUnknown: u.CostUnknown, Tokens: u.Total(), CachedShare: u.CachedShare(), usage: u}
	if !u.CostUnknown || u.CostUSD > 0 {
		s.CostUSD = &u.CostUSD
	}
	return s
}

// newReport lists the goals that need attention first. A sub-goal has no entry: its calls count for the goal above it.
func newReport(batch *client.Batch, sessions []events.Session) report {
	parents, usage := map[string]string{}, map[string]events.Usage{}
	for _, s := range sessions {
		parents[s.ID] = s.Parent
	}
	var all events.Usage
	for _, s := range sessions {
		root := s.ID
		for depth := 0; parents[root] != "" && depth < len(sessions); depth++ {
			root = parents[root]
		}
		usage[root], all = usage[root].Add(s.OwnUsage), all.Add(s.OwnUsage)
	}
	r := report{Batch: batch, Total: reportTotal{ByStatus: map[events.Status]int{}, spend: spendOf(all)}}
	for _, s := range sessions {
		if s.Parent == "" {
			r.add(reportOn(s, usage[s.ID]))
		}
	}
	r.nameEarlierGoals()
	rank := func(g goalReport) int { return slices.Index(events.Statuses(), g.Status) }
	slices.SortStableFunc(r.Goals, func(a, b goalReport) int {
		return cmp.Or(rank(a)-rank(b), a.session.CreatedAt.Compare(b.session.CreatedAt))
	})
	return r
}

// nameEarlierGoals has a goal that waits for another call that by its name, and not by its session.
func (r *report) nameEarlierGoals() {
	names := map[string]string{}
	for _, g := range r.Goals {
		if g.ID != "" && !goalfile.IsDerived(g.ID) {
			names[g.SessionID] = g.ID
		}
	}
	for i, g := range r.Goals {
		for _, id := range g.session.After {
			r.Goals[i].Reason = strings.Replace(r.Goals[i].Reason, id, cmp.Or(names[id], id), 1)
		}
	}
}

func (r *report) add(g goalReport) {
	r.Goals = append(r.Goals, g)
	r.Total.Goals++
	r.Total.ByStatus[g.Status]++
	if g.Checked {
		r.Total.Checked++
	}
	if g.Result.Branch != "" {
		r.Total.Pushed++
	}
}

func reportOn(s events.Session, usage events.Usage) goalReport {
	g := goalReport{ID: s.GoalID, SessionID: s.ID, Condition: topic(s), Repo: s.Repo, Status: s.Status(), Changes: s.Changes, spend: spendOf(usage), session: s}
	if g.Status == events.StatusAchieved {
		g.Checked, g.Evidence = s.Goal.Checked, statusReason(s)
	} else {
		g.Reason = statusReason(s)
	}
	if s.Result != nil {
		g.Result = *s.Result
	}
	return g
}

// name is what a person knows the goal by.
func (g goalReport) name() string {
	if g.ID != "" && !goalfile.IsDerived(g.ID) {
		return g.ID
	}
	if g.Repo != "" { // the goals of a migration differ in nothing else
		return repoName(g.Repo) + ": " + g.Condition
	}
	return g.Condition
}

func sessionsOf(ctx context.Context, c *client.Client, batch string) ([]events.Session, error) {
	return take(c.Sessions(ctx, client.Filter{Batch: batch, Limit: listPageSize}), 0)
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [BATCH]",
		Short: "Show each goal's outcome, evidence, changes, branch and cost",
		Long: `Show each goal's outcome, evidence, changes, branch and cost, and the total.
Without BATCH it reports on the newest batch or, if there is none, on every session.
The name of a schedule stands for its last batch.`,
		Example:           "  harness-node report\n  harness-node report go-1.26 --format markdown > report.md",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := cmd.Flags().String("format", "text", "the `format`: text, markdown or json")
	a.withJSON(cmd).MarkFlagsMutuallyExclusive("format", "json")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		asJSON := func(r report) error { return a.out.JSON(r) }
		show := map[string]func(report) error{"text": a.printReport, "markdown": a.printMarkdown, "md": a.printMarkdown, "json": asJSON}[*format]
		if a.json {
			show = asJSON
		} else if show == nil {
			return usagef("--format: %q is not one of text, markdown, json", *format)
		}
		r, err := loadReport(ctx, c, optional(args, 0))
		if err != nil {
			return err
		}
		return show(r)
	})
}

func loadReport(ctx context.Context, c *client.Client, id string) (report, error) {
	batches, err := namedBatches(ctx, c, id, 1)
	if client.StatusOf(err) == http.StatusNotFound {
		if schedule, _ := c.Schedule(ctx, id); schedule.LastBatch != "" { // else the batch is what was not found
			batches, err = namedBatches(ctx, c, schedule.LastBatch, 1)
		}
	}
	if err != nil {
		return report{}, err
	}
	var batch *client.Batch
	if len(batches) > 0 {
		batch, id = &batches[0], batches[0].ID
	}
	sessions, err := sessionsOf(ctx, c, id)
	return newReport(batch, sessions), err
}
