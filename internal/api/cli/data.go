package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

func (a *app) diffCommand() *cobra.Command {
	var archive bool
	cmd := &cobra.Command{
		Use:     "diff SESSION",
		Short:   "Print what a session or a run changed, as a patch",
		Example: "  harness-node diff ses_01a2b3 | git apply\n  harness-node diff ses_01a2b3 --archive -o result.tar.gz",
	}
	cmd.Flags().BoolVar(&archive, "archive", false, "fetch the whole workspace as a .tar.gz instead")
	path := outputFlag(cmd)
	return a.onSessionOrRun(cmd, func(ctx context.Context, c *client.Client, id string, _ bool) error {
		if archive {
			return a.download(*path, func() (io.ReadCloser, error) { return c.Archive(ctx, id) })
		}
		patch := func() (io.ReadCloser, error) { return c.Diff(ctx, id) }
		if isStream(*path) && a.out.Terminal() {
			return a.showPatch(patch)
		}
		return a.download(*path, patch)
	})
}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export SESSION", Short: "Save a session, with its history and files, for 'import'"}
	path := outputFlag(cmd)
	return a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		return a.download(*path, func() (io.ReadCloser, error) { return c.Export(ctx, id) })
	})
}

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup", Short: "Save every session, for 'restore'"}
	path := outputFlag(cmd)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		return a.download(*path, func() (io.ReadCloser, error) { return c.Backup(ctx) })
	})
}

func outputFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("output", "o", "", "write to this `file`, which appears once it is complete (default standard output)")
}

func (a *app) importCommand() *cobra.Command {
	return a.uploadCommand("import", "Add the session in an export")
}

func (a *app) restoreCommand() *cobra.Command {
	return a.uploadCommand("restore", "Add the sessions in a backup")
}

func (a *app) uploadCommand(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name + " FILE",
		Short: short,
		Long:  short + ". A session that is already there is left as it is. A FILE of - is standard input.",
		Args:  cobra.ExactArgs(1),
	}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		file, err := openInput(ctx, args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		imported, err := c.Import(ctx, file)
		if err != nil {
			return err
		}
		added := words.Count(len(imported.Sessions), "session")
		if len(imported.Sessions) == 1 {
			added = imported.Sessions[0]
		}
		if n := len(imported.Skipped); n > 0 {
			added += "; " + words.Number(n) + " already there"
		}
		for _, why := range imported.Refused {
			a.errs.Printf("Left out: %s\n", term.Line(why))
		}
		return a.result(imported, "Added "+added+".")
	}))
}

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "verify [SESSION]",
		Short:             "Replay every journal, or one, and report damage",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeSession(),
	}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var which client.Verify
		if len(args) > 0 {
			if which.SessionID, err = resolve(ctx, c, args[0]); err != nil {
				return err
			}
		}
		verified, err := c.Verify(ctx, which)
		if err != nil {
			return err
		}
		report := fmt.Sprintf("Replayed %s: %d damaged.", words.Count(verified.Sessions, "session"), len(verified.Damaged))
		for _, damage := range verified.Damaged {
			report += "\n" + cmp.Or(damage.SessionID, "the store") + "  " + term.Line(damage.Error)
		}
		if err := a.result(verified, report); err != nil || len(verified.Damaged) == 0 {
			return err
		}
		return exitFailed
	}))
}
