package cli

import (
	"fmt"
	"regexp"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

const (
	maxNameWidth = 80
	// shownCommitDigits is enough to find a commit on its branch.
	shownCommitDigits = 10
)

func repoName(repo string) string {
	repo = strings.TrimSuffix(strings.TrimRight(repo, "/"), ".git")
	return repo[strings.LastIndexAny(repo, `/\:`)+1:]
}

func (s spend) cost() string { return events.DescribeCost(s.usage.CostUSD, s.CostUnknown) }

func (s spend) cached() string {
	if s.usage.Prompt() == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*s.CachedShare)
}

// figures are the cells that both kinds of table have.
func (g goalReport) figures() []string {
	changes, branch := "-", "-"
	if g.Changes != nil {
		changes = events.DescribeChanges(*g.Changes)
	}
	if g.Result.Branch != "" {
		branch = fmt.Sprintf("%s@%.*s", g.Result.Branch, shownCommitDigits, g.Result.Commit)
	}
	return []string{changes, branch, g.cost(), g.cached()}
}

func (r report) title() string {
	if r.Batch == nil {
		return "Goals outside any batch"
	}
	return withDetail("Batch "+r.Batch.ID+" is "+string(r.Batch.Status), r.Batch.Reason)
}

// totals are two sentences: on the goals, and on the money.
func (r report) totals() []string {
	var counts []string
	for _, status := range events.Statuses() {
		if n := r.Total.ByStatus[status]; n > 0 {
			counts = append(counts, words.Number(n)+" "+string(status))
		}
	}
	goals := withDetail(words.Count(r.Total.Goals, "goal"), strings.Join(counts, ", "))
	goals += fmt.Sprintf("; %s checked, %s pushed.", words.Number(r.Total.Checked), words.Number(r.Total.Pushed))
	money := "Total: " + r.Total.cost()
	if r.Batch != nil && r.Batch.MaxCostUSD > 0 {
		money += " of " + words.Dollars(r.Batch.MaxCostUSD)
	}
	if r.Total.Tokens > 0 {
		money += fmt.Sprintf(", for %s; %s of the input was read from cache", words.Count(r.Total.Tokens, "token"), r.Total.cached())
	}
	return []string{goals, money + "."}
}

func (a *app) printReport(r report) error {
	a.out.Printf("%s\n\n", a.out.Paint(term.Bold, term.Line(r.title())))
	var rows [][]term.Cell
	for _, g := range r.Goals {
		outcome := term.Cell{Text: g.Reason + g.Evidence}
		if g.Status == events.StatusAchieved && !g.Checked {
			outcome.Style = term.Yellow
		}
		row := append([]term.Cell{{Text: shortID(g.SessionID)}, a.topicCell(g.name()), statusCell(g.session)}, term.Cells(g.figures()...)...)
		rows = append(rows, append(row, outcome))
	}
	if len(rows) > 0 {
		a.out.Table([]string{"SESSION", "GOAL", "STATUS", "CHANGES", "BRANCH", "COST", "CACHED", "EVIDENCE OR WHY"}, rows)
		a.out.Printf("\n")
	}
	a.out.Printf("%s\n", strings.Join(r.totals(), "\n"))
	if b := r.Batch; b != nil && (b.Status == client.BatchPaused || b.ByStatus[events.StatusPaused] > 0) {
		resume := []string{"resume", "--batch", b.ID}
		if r.heldByCap() {
			resume = append(resume, "--batch-cost-usd", fmt.Sprint(2*b.MaxCostUSD))
		}
		a.hint("Go on with", a.commandLine(resume...))
	}
	return a.out.Err()
}

func (r report) heldByCap() bool {
	for _, g := range r.Goals {
		if w := g.session.Waiting; w != nil && w.For == events.WaitBudget {
			return r.Batch.MaxCostUSD > 0
		}
	}
	return false
}

var (
	// markup matches what Markdown, HTML or a forge would take for more than text. A "$" before a digit ends no formula.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&#!]|^[-+=]|://|\\$\\B|\\$[A-Za-z]")
	// mention matches a name that a forge would notify, even behind a backslash. A space of no width stops that.
	mention = regexp.MustCompile(`\B@\b`)
)

func plainMarkdown(text string) string {
	return mention.ReplaceAllString(markup.ReplaceAllString(term.Line(text), `\$0`), "@&#8203;")
}

func (a *app) printMarkdown(r report) error {
	a.out.Printf("# %s\n\n%s\n\n", plainMarkdown(r.title()), strings.Join(r.totals(), " "))
	a.out.Printf("| Goal | Status | Changes | Branch | Cost | From cache | Evidence, or why |\n|---|---|---|---|---|---|---|\n")
	for _, g := range r.Goals {
		cells := append([]string{term.Clip(term.Line(g.name()), maxNameWidth), string(g.Status)}, append(g.figures(), g.Reason+g.Evidence)...)
		for _, cell := range cells {
			if cell != "-" {
				cell = plainMarkdown(cell)
			}
			a.out.Printf("| %s ", cell)
		}
		a.out.Printf("|\n")
	}
	for _, g := range r.Goals {
		a.out.Printf("\n## %s\n\nSession `%s`", plainMarkdown(term.Clip(term.Line(g.name()), maxNameWidth)), g.SessionID)
		if g.Repo != "" {
			a.out.Printf(", in %s", plainMarkdown(g.Repo))
		}
		a.out.Printf(".\n")
		a.printBlock("The goal", g.Condition)
		a.printBlock("The agent's report", g.Result.Text)
		if g.Changes != nil && g.Changes.Files > 0 {
			a.printBlock("The changes", describeChanges(*g.Changes))
		}
	}
	return a.out.Err()
}

// printBlock indents a text, since no text can end an indented block as it could a fenced one.
func (a *app) printBlock(title, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	a.out.Printf("\n%s:\n\n", title)
	for line := range strings.Lines(text) {
		a.out.Printf("    %s\n", term.Clean(strings.TrimRight(line, "\r\n")))
	}
}
