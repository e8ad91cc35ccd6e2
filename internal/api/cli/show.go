package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/api/cli/transcript"
	"harness-node/internal/util/words"
)

// maxTermWidth keeps a long list from filling the screen. With --json, it is shown whole.
const maxTermWidth = 200

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show SESSION", Short: "Show where a session stands, and what to do about it"}
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		s, err := c.Session(ctx, id)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.out.JSON(s)
		}
		a.out.Fields(slices.Concat(describe(s), []term.Field{a.describeFailures(ctx, c, s)}, describeResult(s), []term.Field{{Name: "Next", Value: a.nextStep(s), Style: term.Bold}}))
		return nil
	}))
}

func describe(s events.Session) []term.Field {
	lines := []term.Field{
		{Name: "Session", Value: s.ID},
		{Name: "Status", Value: string(s.Status()), Style: statusStyles[s.Status()]},
		{Name: "Why", Value: statusReason(s)},
	}
	add := func(name, value string) { lines = append(lines, term.Field{Name: name, Value: value}) }
	if s.Approval != nil {
		add("Call", term.CleanJSON(s.Approval.Arguments))
	}
	if g := s.Goal; g != nil {
		add("Goal", g.Condition)
		lines = append(lines, describeTerms(g.Goal)...)
		add("Verdict", strings.Join(term.OutputLines(g.LastReason), "\n"))
		add("Used", events.DescribeSpent(g.Spent))
		add("Limits", transcript.Until(events.DescribeLimits(g.Limits), g.Deadline))
	}
	add("Model", s.Model)
	add("Context", describeContext(s))
	add("Usage", describeUsage(s.Usage.Usage))
	add("History", fmt.Sprintf("%s · %s · %s queued", words.Count(int(s.Seq), "event"), words.Count(s.Messages, "message"), words.Count(s.Queued, "prompt")))
	add("Workdir", s.Workdir)
	add("Repo", s.Repo)
	add("Ref", s.Ref)
	add("Pushes to", s.Push)
	add("Batch", s.Batch)
	add("Node", s.Node)
	add("Pinned to", s.Pin)
	add("Labels", labelList(s.Labels))
	add("Parent", s.Parent)
	add("Forked from", s.ForkedFrom)
	add("Created", term.Time(s.CreatedAt))
	add("Updated", term.Time(s.UpdatedAt))
	return lines
}

// describeTerms has a line for each field that a goal gives, other than its condition and its limits.
func describeTerms(terms events.Goal) (lines []term.Field) {
	terms.Condition, terms.Limits = "", events.Limits{}
	for _, f := range goal.Fields() {
		value := f.In(reflect.ValueOf(terms))
		if value.IsZero() {
			continue
		}
		text, isText := value.Interface().(string)
		if !isText {
			encoded, _ := json.Marshal(value.Interface()) // it came from JSON
			text = term.Clip(term.CleanJSON(encoded), maxTermWidth)
		}
		lines = append(lines, term.Field{Name: f.Label(), Value: text})
	}
	return lines
}

func describeContext(s events.Session) string {
	fill := words.Count(s.Context.Tokens, "token")
	if window := s.Context.Window; window > 0 {
		fill = fmt.Sprintf("%s %s of %s", term.Bar(s.Context.Tokens, window, 12), fill, words.Number(window))
	}
	return fill + " · " + words.Count(s.CompactionCount, "compaction")
}

func describeUsage(u events.Usage) string {
	text := fmt.Sprintf("%s in · %s cache read · %s cache write · %s out",
		words.Number(u.Input), words.Number(u.CacheRead), words.Number(u.CacheWrite), words.Number(u.Output))
	if u.Prompt() > 0 {
		text += fmt.Sprintf(" · %.0f%% read from cache", 100*u.CachedShare())
	}
	if u.Flex > 0 {
		text += fmt.Sprintf(" · %d%% on flex", 100*u.Flex/u.Total())
	}
	if u.CostUSD > 0 || u.Unpriced() {
		text += " · " + events.DescribeCost(u.CostUSD, u.Unpriced())
	}
	return text
}

// nextStep is the command that gets a stopped session going, if there is one.
func (a *app) nextStep(s events.Session) string {
	switch s.Status() {
	case events.StatusApproval:
		id := shortApprovalID(*s.Approval)
		return a.commandLine("approve", id) + "\n" + a.commandLine("deny", id)
	case events.StatusPaused:
		return a.commandLine(append([]string{"resume", shortID(s.ID)}, raisedLimits(s.Goal)...)...)
	}
	return ""
}
