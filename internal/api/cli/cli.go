// Package cli is the harness-node command. Whatever it does to a session it does
// through package client: over the network, or in memory to a node that it embeds.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"harness-node/internal/api/cli/term"
)

const program = "harness-node"

// app is what all commands share.
type app struct {
	version   string
	out, errs *term.Output
	// json and server are flags of many commands.
	json   bool
	server string
	// started tells a command that failed from a command line that could not be parsed.
	started bool
}

// Main runs the process's command line and returns its exit code. An empty
// version is taken from the build information.
func Main(version string) int {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	a := &app{version: version, out: term.NewOutput(os.Stdout), errs: term.NewOutput(os.Stderr)}
	ctx := interruptible()
	cmd, err := a.root().ExecuteContextC(ctx)
	switch {
	case a.out.Err() != nil:
		err = a.out.Err()
	case err != nil && ctx.Err() != nil:
		err = exitInterrupted
	case err != nil && !a.started:
		err = usagef("%w\nUsage: %s; --help says more", err, cmd.UseLine())
	}
	return int(a.report(err))
}

// interruptible returns a context that the first Ctrl-C or SIGTERM ends. The second ends the process.
func interruptible() context.Context {
	// With a handler, a closed pipe fails the write, and the command can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(int(exitInterrupted))
	}()
	return ctx
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Runs goal-driven LLM agents unattended, until a check passes or a limit pauses them",
		Example: `  harness-node demo
  harness-node run "Make the tests pass" --check "go test ./..."
  harness-node serve
  harness-node submit --file goals.jsonl --wait`,
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.out)
	root.SetErr(a.errs)
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	cobra.EnableCommandSorting = false

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("On this machine", a.demoCommand(), a.runCommand(), a.serveCommand(), a.modelsCommand(), a.doctorCommand(), a.busCredentialsCommand())
	group("Start and watch work on a node", a.submitCommand(), a.scheduleCommand(), a.batchesCommand(), a.listCommand(), a.showCommand(), a.followCommand(), a.approvalsCommand(), a.nodesCommand())
	group("Steer a session", a.steeringCommands()...)
	group("Results and data", a.reportCommand(), a.diffCommand(), a.revertCommand(), a.exportCommand(), a.importCommand(), a.backupCommand(), a.restoreCommand(),
		a.verifyCommand(), a.deleteCommand())
	group("People and programs", a.tokenCommand(), a.mcpCommand(), a.eventsCommand())
	return root
}

// local completes a command that needs no running node.
func (a *app) local(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		return run(cmd.Context(), args)
	}
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	}
	return cmd
}

// withJSON gives a command the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON, one value on each line")
	return cmd
}

// result prints v for a script, or else a sentence for a person.
func (a *app) result(v any, sentence string) error {
	if a.json {
		return a.out.JSON(v)
	}
	a.out.Printf("%s\n", term.Clean(sentence))
	return a.out.Err()
}

// table prints items for a script, or else as rows. With no rows, it says so on standard error.
func table[Item any](a *app, items []Item, none string, header []string, row func(Item) []term.Cell) error {
	var rows [][]term.Cell
	for _, item := range items {
		if !a.json {
			rows = append(rows, row(item))
		} else if err := a.out.JSON(item); err != nil {
			return err
		}
	}
	switch {
	case a.json:
	case len(rows) == 0:
		a.errs.Printf("%s\n", none)
	default:
		a.out.Table(header, rows)
	}
	return a.out.Err()
}

// report tells the user of err, and returns the exit code for it.
func (a *app) report(err error) exitCode {
	if err == nil {
		return exitOK
	}
	// A bare code has been explained already, and whoever closed a pipe knows.
	if _, bare := err.(exitCode); !bare && !errors.Is(err, syscall.EPIPE) { //nolint:errorlint // a wrapped code comes with a message
		a.errs.Printf("%s %s\n", a.errs.Paint(term.Red, program+":"), term.Clean(err.Error()))
	}
	return exitCodeOf(err)
}
