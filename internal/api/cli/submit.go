package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/goalfile"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/clock"
	"harness-node/internal/util/words"
)

const (
	submitConcurrency = 16
	// fullPause is the wait before a node that has no room is asked again.
	fullPause = time.Second
)

func (a *app) submitCommand() *cobra.Command {
	var s client.Submission
	var file string
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit {GOAL | --file FILE}",
		Short: "Give a node one goal, or a file of them",
		Long: `Give a node one goal and print its session's ID, or give it a file of goals.

The file has one JSON object on each line, with "condition" and optionally "id",
"check", "evaluator", "model", "workdir", "repo", "labels" and limits such as
"max_cost_usd". Flags fill in what a line leaves out. Every line is checked before
any is sent, and submitting the file again starts only the goals that are new.`,
		Example: `  harness-node submit "Make the tests pass" --check "go test ./..." --repo .
  harness-node submit --file goals.jsonl --max-cost-usd 5 --wait`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "file", "f", "", "JSON Lines `file` of goals, or - for standard input")
	flags.StringVar(&s.ID, "id", "", "a `name` that makes the submission safe to repeat")
	flags.StringVar(&s.Workdir, "workdir", "", "work directly in this `folder` of the node (default an empty managed workspace)")
	flags.StringVar(&s.Repo, "repo", "", "work in a clone of this git `repository`")
	labelFlag(flags, &s.Labels, "label the session with `NAME=VALUE`; may be repeated")
	modelFlag(flags, &s.Model)
	fieldFlags(flags, &s)
	flags.BoolVarP(&wait, "wait", "w", false, "wait for the end, and exit 0 only if every goal is achieved")
	cmd.MarkFlagsMutuallyExclusive("file", "id")
	cmd.MarkFlagsMutuallyExclusive("workdir", "repo")

	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		goalfile.Locate(&s.NewSession, here)
		switch {
		case (file == "") == (len(args) == 0):
			return usagef("give either a GOAL or --file")
		case file != "":
			return a.submitFile(ctx, c, file, s, wait)
		case filepath.Ext(args[0]) == ".jsonl" && fileExists(args[0]):
			return usagef("%s is a file: use --file", args[0])
		}
		if s.Condition, err = textOrStdin(ctx, args[0]); err != nil {
			return err
		}
		return a.submitOne(ctx, c, s, wait)
	}))
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (a *app) submitOne(ctx context.Context, c *client.Client, s client.Submission, wait bool) error {
	submitted, err := c.Submit(ctx, s)
	if err != nil {
		return err
	}
	if !submitted.Created {
		a.errs.Printf("This id was submitted before, so nothing changed.\n")
	}
	if !wait {
		return a.result(submitted, submitted.SessionID)
	}
	a.errs.Printf("Session %s; Ctrl-C leaves it running.\n", term.Line(submitted.SessionID))
	return a.follow(ctx, c, events.Session{ID: submitted.SessionID})
}

// receipt is what became of one line of a goals file.
type receipt struct {
	Line int    `json:"line"`
	ID   string `json:"id"`
	client.Submitted
	Error string `json:"error,omitzero"`
	// Session is there after --wait.
	Session *events.Session `json:"session,omitzero"`

	condition string
}

func (a *app) submitFile(ctx context.Context, c *client.Client, path string, defaults client.Submission, wait bool) error {
	entries, err := readGoals(ctx, path, defaults)
	if err != nil {
		return err
	}
	receipts, err := a.submitAll(ctx, c, entries)
	if err != nil {
		a.errs.Printf("Stopped partway. Submit the file again to send the rest; no goal starts twice.\n")
		return err
	}
	summary := countReceipts(receipts)
	if wait {
		counts, err := a.awaitAll(ctx, c, receipts)
		if err != nil {
			a.errs.Printf("%s. They keep running.\n", summary)
			return err
		}
		summary = withDetail(summary+". In the end", a.describeCounts(counts))
	}
	if err := table(a, receipts, "", []string{"LINE", "SESSION", "STATUS", "GOAL", "WHY"}, a.receiptRow); err != nil {
		return err
	}
	a.errs.Printf("\n%s.\n", summary)
	return batchOutcome(receipts)
}

// submitAll sends the goals, several at a time. The refusal of one goal goes in its receipt.
func (a *app) submitAll(ctx context.Context, c *client.Client, entries []goalfile.Entry) ([]receipt, error) {
	receipts := make([]receipt, len(entries))
	defer a.errs.Overwrite("")
	var sent atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(submitConcurrency)
	for i, entry := range entries {
		group.Go(func() (err error) {
			r := &receipts[i]
			r.Line, r.ID, r.condition = entry.Line, entry.ID, entry.Condition
			r.Submitted, err = submitWhenRoom(ctx, c, entry.Submission)
			if err != nil {
				if client.StatusOf(err) == 0 || exitCodeOf(err) == exitUnreachable {
					return err
				}
				r.Error = err.Error()
			}
			a.progress("Submitting", int(sent.Add(1)), len(entries), "")
			return nil
		})
	}
	return receipts, group.Wait()
}

func countReceipts(receipts []receipt) string {
	var created, refused int
	for _, r := range receipts {
		if r.Error != "" {
			refused++
		} else if r.Created {
			created++
		}
	}
	return fmt.Sprintf("%s: %s new, %s submitted before, %s refused", words.Count(len(receipts), "goal"),
		words.Number(created), words.Number(len(receipts)-created-refused), words.Number(refused))
}

func submitWhenRoom(ctx context.Context, c *client.Client, s client.Submission) (client.Submitted, error) {
	for {
		submitted, err := c.Submit(ctx, s)
		if client.StatusOf(err) != http.StatusTooManyRequests {
			return submitted, err
		}
		if err := clock.Sleep(ctx, fullPause); err != nil {
			return submitted, err
		}
	}
}

// progress redraws one line on a terminal.
func (a *app) progress(doing string, done, total int, detail string) {
	line := fmt.Sprintf("%s %s %s/%s", doing, term.Bar(done, total, 16), words.Number(done), words.Number(total))
	if term.Width(line+detail)+2 < a.errs.Width() {
		line += "  " + detail
	}
	a.errs.Overwrite(line)
}

func (a *app) receiptRow(r receipt) []term.Cell {
	status, reason := term.Cell{Text: "existed", Style: term.Dim}, "submitted before, so this line changed nothing"
	switch {
	case r.Error != "":
		status, reason = term.Cell{Text: "refused", Style: term.Red.Strong()}, r.Error
	case r.Session != nil:
		status, reason = statusCell(*r.Session), statusReason(*r.Session)
	case r.Created:
		status, reason = term.Cell{Text: "new"}, ""
	}
	return []term.Cell{{Text: fmt.Sprint(r.Line)}, {Text: shortID(r.SessionID)}, status, a.topicCell(r.condition), {Text: reason}}
}

func batchOutcome(receipts []receipt) (outcome error) {
	for _, r := range receipts {
		if r.Error != "" {
			return usagef("line %d: %s", r.Line, r.Error)
		}
		if r.Session != nil && outcome == nil {
			outcome = goalOutcome(r.Session.Goal)
		}
	}
	return outcome
}
