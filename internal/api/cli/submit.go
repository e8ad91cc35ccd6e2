package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/goalfile"
	"harness-node/internal/api/cli/term"
)

func (a *app) submitCommand() *cobra.Command {
	var s client.Submission
	var batch client.NewBatch
	var file string
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit {GOAL | --file FILE}",
		Short: "Give a node one goal, or a file of them",
		Long: `Give a node one goal and print its session's ID, or give it a file of goals.

A file becomes one batch. It is YAML, a JSON array, or JSON with one goal on each
line. A goal has "condition" and optionally "id", "check", "repo", "after" and a
field for most of the flags below, which fill in what a goal leaves out. Submitting
the file again starts only the goals that are new, unless --batch names a new batch.`,
		Example: `  harness-node submit "Make the tests pass" --check "go test ./..." --repo . --push agent/fix
  harness-node submit --file goals.yaml --batch-cost-usd 40 --concurrency 4 --wait`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "file", "f", "", "YAML or JSON `file` of goals, or - for standard input")
	flags.StringVar(&batch.ID, "batch", "", "the `name` of the batch to make or add to (default one that comes from the file's path)")
	batchLimitFlags(flags, &batch.BatchLimits)
	flags.StringVar(&s.ID, "id", "", "a `name` that makes the submission safe to repeat")
	labelFlag(flags, &s.Labels, "label the session with `NAME=VALUE`; may be repeated")
	submissionFlags(cmd, &s)
	flags.BoolVarP(&wait, "wait", "w", false, "wait for the end, and exit 0 only if every goal is achieved")
	cmd.MarkFlagsMutuallyExclusive("file", "id")

	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		err := locateHere(&s)
		if err != nil {
			return err
		}
		switch {
		case (file == "") == (len(args) == 0):
			return usagef("give either a GOAL or --file")
		case file != "":
			return a.submitFile(ctx, c, file, s, batch, wait)
		case batch.ID == "" && batch.BatchLimits != client.BatchLimits{}:
			return usagef("--batch-cost-usd and --concurrency need --file or --batch; the limit of one goal is --max-cost-usd")
		case slices.Contains([]string{".jsonl", ".json", ".yaml", ".yml"}, filepath.Ext(args[0])) && fileExists(args[0]):
			return usagef("%s is a file: use --file", args[0])
		}
		if s.Condition, err = textOrStdin(ctx, args[0]); err != nil {
			return err
		}
		return a.submitOne(ctx, c, s, batch, wait)
	}))
}

// submissionFlags say where a goal works, and on which terms.
func submissionFlags(cmd *cobra.Command, s *client.Submission) {
	flags := cmd.Flags()
	flags.StringVar(&s.Workdir, "workdir", "", "work directly in this `folder` of the node (default an empty managed workspace)")
	flags.StringVar(&s.Repo, "repo", "", "work in a clone of this git `repository`")
	modelFlag(flags, &s.Model)
	fieldFlags(flags, s)
	cmd.MarkFlagsMutuallyExclusive("workdir", "repo")
}

// locateHere reads the paths that flags gave from the current folder.
func locateHere(s *client.Submission) error {
	here, err := os.Getwd()
	goalfile.Locate(&s.NewSession, here)
	return err
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func submitInto(ctx context.Context, c *client.Client, s client.Submission, batch client.NewBatch) (client.Submitted, error) {
	if batch.ID == "" {
		return c.Submit(ctx, s)
	}
	batch.Goals = []client.Submission{s}
	stored, err := c.SubmitBatch(ctx, batch)
	if err != nil {
		return client.Submitted{}, err
	}
	return stored.Goals[0], nil
}

func (a *app) submitOne(ctx context.Context, c *client.Client, s client.Submission, batch client.NewBatch, wait bool) error {
	submitted, err := submitInto(ctx, c, s, batch)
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
