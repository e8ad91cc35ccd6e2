package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node"
)

// abortTimeout bounds the clean stop of a run. If it passes, the run resumes as after a crash.
const abortTimeout = 15 * time.Second

// run is one `harness-node run`: a session on a node of its own.
type run struct {
	*app
	goal                           events.Goal
	prompt, model, resume, sandbox string
}

func (a *app) runCommand() *cobra.Command {
	r := &run{app: a}
	cmd := &cobra.Command{
		Use:   "run {GOAL | -p PROMPT | --resume ID}",
		Short: "Work on a goal in the current folder until its check passes",
		Long: `Work on a goal in the current folder until its check passes or a limit pauses it.

It exits 0 only if the goal is achieved, or the prompt's turn has completed.
Ctrl-C stops it and keeps everything. A GOAL or PROMPT of - is read from standard input.`,
		Example: `  harness-node run "Make the tests pass" --check "go test ./..." --max-cost-usd 5
  harness-node run -p "Explain how the parser reports errors"
  harness-node run --resume ses_01a2b3 --deadline 07:30`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVarP(&r.prompt, "prompt", "p", "", "run one turn for this `text`, with no goal")
	flags.StringVar(&r.resume, "resume", "", "continue the run with this session `ID`; other flags change its goal")
	modelFlag(flags, &r.model)
	fieldFlags(flags, &r.goal)
	sandboxFlag(cmd, &r.sandbox)
	_ = cmd.RegisterFlagCompletionFunc("resume", completeRun)
	return a.withJSON(a.local(cmd, func(ctx context.Context, args []string) (err error) {
		if r.goal.Condition, err = textOrStdin(ctx, optional(args, 0)); err != nil {
			return err
		}
		if r.prompt, err = textOrStdin(ctx, r.prompt); err != nil {
			return err
		}
		if err := r.checkFlags(); err != nil {
			return err
		}
		return r.execute(ctx)
	}))
}

func (r *run) checkFlags() error {
	switch fresh := r.resume == ""; {
	case !fresh && r.model != "" && r.prompt == "":
		return usagef("with --resume, --model needs -p: a session changes its model at a prompt")
	case fresh && r.prompt == "" && r.goal.Condition == "":
		return usagef(`give a goal, as in: %s run "Make the tests pass" --check "go test ./..."`, program)
	case fresh && r.prompt != "" && !goal.Empty(r.goal):
		return usagef("-p runs one turn with no goal, so it takes no GOAL, --check, --evaluator or limit")
	case fresh && inPlainSight(events.Items(r.goal.HiddenFiles)):
		return usagef("--hidden-file: the agent can read what is in this folder; move the file out of it, and give it as NAME=../FILE")
	}
	return nil
}

func (r *run) execute(ctx context.Context) error {
	cfg, err := loadConfigWith(r.sandbox)
	if err != nil {
		return err
	}
	// Without commands no check can pass, and finding that out would cost model calls.
	if status, err := sandboxStatus(cfg); err != nil || status.Refusal != "" {
		return cmp.Or(err, errors.New(status.Refusal))
	}
	store, err := openRunStore(cfg, r.resume)
	if err != nil {
		return err
	}
	defer store.discardIfUnused()
	cfg.WorkdirRoots = []string{store.workdir}
	n, err := r.embed(ctx, cfg, node.Options{DataDir: store.dir})
	if err != nil {
		return err
	}
	defer n.Close()

	var since events.Session
	if r.resume == "" {
		since, err = r.begin(ctx, n.Client, store)
	} else {
		since, err = r.again(ctx, n.Client, store.sessionID)
	}
	if err != nil {
		return err
	}
	return r.watch(ctx, n.Client, since)
}

// begin makes the session, and records it before it has work that a crash could orphan.
func (r *run) begin(ctx context.Context, c *client.Client, store *runStore) (events.Session, error) {
	s, err := c.Create(ctx, client.NewSession{Model: r.model, Workdir: store.workdir})
	if err != nil {
		return s, err
	}
	if err := store.record(s.ID); err != nil {
		return s, err
	}
	// Once sent, the work starts whether or not Ctrl-C comes, and has to be stopped like any other.
	if ctx = context.WithoutCancel(ctx); r.prompt != "" {
		_, err = c.Prompt(ctx, s.ID, client.Text(r.prompt))
	} else {
		_, err = c.SetGoal(ctx, s.ID, r.goal)
	}
	if err != nil {
		store.sessionID = ""
		return s, err
	}
	r.announce(s)
	return events.Session{ID: s.ID}, nil
}

// again gets a session going that was stopped in any way. One whose process was killed is going already.
func (r *run) again(ctx context.Context, c *client.Client, id string) (events.Session, error) {
	ctx = context.WithoutCancel(ctx)
	s, err := c.Session(ctx, id)
	if err != nil {
		return s, err
	}
	open := s.Goal != nil && !s.Goal.Achieved
	switch {
	case open && s.Goal.Paused && goal.OnlyLimits(r.goal):
		_, err = c.ResumeGoal(ctx, id, r.goal.Limits)
	case r.goal.Condition != "", open && !goal.Empty(r.goal):
		if open {
			r.goal.Condition = cmp.Or(r.goal.Condition, s.Goal.Condition)
		}
		_, err = c.SetGoal(ctx, id, r.goal)
	case s.Goal == nil && !goal.Empty(r.goal):
		err = usagef("this run has no goal, so it takes no --check, --evaluator or limit without one")
	case s.Goal == nil && s.State == events.StateIdle && turnOutcome(s) != nil:
		r.prompt = cmp.Or(r.prompt, "Continue.")
	case s.State == events.StateIdle && r.prompt == "":
		r.errs.Printf("This run has finished already.\n")
	}
	if err == nil && r.prompt != "" {
		_, err = c.Prompt(ctx, id, client.Prompt{Parts: client.Text(r.prompt).Parts, Model: r.model})
	}
	if err == nil {
		r.announce(s)
	}
	return s, err
}

// announce prints the ID first, since a process that is killed cannot print it last.
func (r *run) announce(s events.Session) {
	r.errs.Printf("%s\n", r.errs.Paint(term.Dim, term.Line(s.ID+" · "+cmp.Or(r.model, s.Model)+" · "+s.Workdir)))
}

// watch shows the work to its end, and says how to go on if that is not success.
func (r *run) watch(ctx context.Context, c *client.Client, since events.Session) error {
	w := r.newWatcher(c, since)
	s, err := r.followAndAsk(ctx, w)
	if err != nil && !errors.Is(err, exitAttention) {
		s = r.abort(w)
	}
	r.conclude(s)
	outcome := turnOutcome(s)
	if s.Goal != nil && r.prompt == "" {
		outcome = goalOutcome(s.Goal)
	}
	if outcome == nil {
		return nil
	}
	if err != nil && ctx.Err() == nil && r.out.Err() == nil {
		outcome = r.report(err)
	}
	flags := raisedLimits(s.Goal)
	if errors.Is(err, errNoSignal) || s.Goal != nil && s.Goal.PauseReason == events.PauseBlocked {
		flags = []string{"-p", "Go on."}
	}
	if s.Goal != nil && s.Goal.PauseReason == events.PauseTestsChanged {
		r.hint("If those changes are wanted, accept them with", r.resumeLine(since.ID, []string{"--protect", ""}))
	}
	r.hint("Resume with", r.resumeLine(since.ID, flags))
	return outcome
}

// abort stops the work, and returns the session as it then stands, if that can be had.
func (r *run) abort(w *watcher) events.Session {
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	r.errs.Overwrite("") // the terminal's own ^C
	if err := w.client.Abort(ctx, w.id); err != nil {
		r.errs.Printf("The run did not stop cleanly: %s\n", term.Line(err.Error()))
		return events.Session{}
	}
	s, _ := w.untilIdle(ctx) // the caller has the first cause of the stop already
	return s
}

func (r *run) resumeLine(id string, flags []string) string {
	args := append([]string{"run", "--resume", id}, flags...)
	if r.sandbox != "" {
		args = append(args, "--sandbox", r.sandbox)
	}
	if r.json {
		args = append(args, "--json")
	}
	line := r.commandLine(args...)
	if file := os.Getenv(config.FileVariable); file != "" {
		line = config.FileVariable + "=" + term.ShellCommand(file) + " " + line
	}
	return line
}
