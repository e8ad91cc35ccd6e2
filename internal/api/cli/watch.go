package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/api/cli/transcript"
)

func (a *app) followCommand() *cobra.Command {
	var fromNow bool
	cmd := &cobra.Command{
		Use:   "follow SESSION",
		Short: "Show a session's work from its start, and live until it is idle",
		Long:  "Show a session's work from its start, and live until it is idle. Ctrl-C leaves the session running.",
	}
	cmd.Flags().BoolVar(&fromNow, "new", false, "skip what has already happened")
	return a.withJSON(a.onSession(cmd, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		s, err := c.Session(ctx, id)
		if err != nil {
			return err
		}
		if !fromNow {
			s = events.Session{ID: id}
		}
		return a.follow(ctx, c, s)
	}))
}

// follow shows what happens after since, until the session is idle, and returns how the work ended.
func (a *app) follow(ctx context.Context, c *client.Client, since events.Session) error {
	w := a.newWatcher(c, since)
	w.onEvent = func(e events.Event) {
		if _, asks := e.Body.(*events.ApprovalRequested); asks {
			if s, err := c.Session(ctx, since.ID); err == nil && s.Seq == e.Seq {
				a.hint("Decide with", a.nextStep(s))
			}
		}
	}
	s, err := w.untilIdle(ctx)
	if err != nil {
		return err
	}
	a.conclude(s)
	a.hint("Resume with", a.nextStep(s))
	if s.Goal != nil {
		return goalOutcome(s.Goal)
	}
	if s.LastTurn == nil {
		return nil
	}
	return turnOutcome(s)
}

// hint offers commands on standard error.
func (a *app) hint(lead, commands string) {
	if commands == "" {
		return
	}
	a.errs.Printf("\n%s:\n", lead)
	for _, command := range term.OutputLines(commands) {
		a.errs.Printf("  %s\n", a.errs.Paint(term.Bold, command))
	}
}

// watcher prints a session's events, each once, as a transcript or as JSON lines.
type watcher struct {
	*app
	client     *client.Client
	id         string
	seq        uint64
	transcript *transcript.Transcript
	// onEvent, if set, is called after each event is printed. The stream waits for it.
	onEvent func(events.Event)
}

// newWatcher returns a watcher for what happens to a session after it stood as since.
func (a *app) newWatcher(c *client.Client, since events.Session) *watcher {
	return &watcher{app: a, client: c, id: since.ID, seq: since.Seq, transcript: transcript.New(a.out, since.Usage.Usage)}
}

// untilIdle prints the session's work until it has no more, and returns the
// session as it then stands. After an error, it may be called again.
func (w *watcher) untilIdle(ctx context.Context) (events.Session, error) {
	defer w.transcript.Close()
	group, working := errgroup.WithContext(ctx)
	live, idle := context.WithCancel(working)
	defer idle()
	group.Go(func() error {
		defer idle()
		_, err := w.client.Wait(working, w.id, client.UntilIdle)
		return err
	})
	group.Go(func() error {
		if err := w.print(live, client.Stream{Live: !w.json}); live.Err() == nil {
			return err
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return events.Session{}, err
	}
	if err := w.print(ctx, client.Stream{StoredOnly: true}); err != nil {
		return events.Session{}, err
	}
	return w.client.Session(ctx, w.id)
}

func (w *watcher) print(ctx context.Context, stream client.Stream) error {
	stream.Session, stream.From = w.id, strconv.FormatUint(w.seq, 10)
	for update, err := range w.client.Follow(ctx, stream) {
		if err != nil {
			return err
		}
		if update.Delta != nil {
			w.transcript.Delta(*update.Delta)
		} else {
			w.event(update)
		}
		if err := w.out.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) event(update client.Update) {
	w.seq = update.Event.Seq
	if w.json {
		w.out.Printf("%s\n", term.CleanJSON(update.JSON))
	} else {
		w.transcript.Event(update.Event)
	}
	if w.onEvent != nil {
		w.onEvent(update.Event)
	}
}
