package cli

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/clock"
)

// attentionPoll is how often a run looks whether it needs its user.
const attentionPoll = 250 * time.Millisecond

// errNoSignal ends a run that would wait for ever, since its node has no port to send a signal to.
var errNoSignal = failf(exitAttention, "the model waits for a signal, and nothing can send one to a run; resume with a message instead")

// followAndAsk prints the session's work until it is idle, and asks the user for
// approvals on the way. The transcript stops whenever the session or one of its
// sub-goals needs an answer, so that the question is the last thing on the screen.
func (r *run) followAndAsk(ctx context.Context, w *watcher) (events.Session, error) {
	var keys keyboard
	for {
		watching, stop := context.WithCancel(ctx)
		found := make(chan *events.Session, 1)
		go func() {
			defer stop()
			found <- awaitStuckSession(watching, w.client)
		}()
		s, err := w.untilIdle(watching)
		stop()
		needy := <-found
		if needy == nil || err == nil || ctx.Err() != nil {
			return s, err
		}
		if err := w.print(ctx, client.Stream{StoredOnly: true}); err != nil {
			return s, err
		}
		if needy.Approval == nil {
			return s, errNoSignal
		}
		if err := r.decide(ctx, w.client, &keys, *needy.Approval); err != nil {
			return s, err
		}
	}
}

// awaitStuckSession waits for a session that cannot go on by itself. It returns nil when ctx ends.
func awaitStuckSession(ctx context.Context, c *client.Client) *events.Session {
	parked := client.Filter{Statuses: []events.Status{events.StatusApproval, events.StatusWaiting}}
	for {
		sessions, _ := take(c.Sessions(ctx, parked), 0) // a failure is tried again
		for _, s := range sessions {
			if s.Approval != nil || s.Parent == "" && s.Queued == 0 && s.Waiting.For == events.WaitSignal && s.Waiting.Until.IsZero() {
				return &s
			}
		}
		if clock.Sleep(ctx, attentionPoll) != nil {
			return nil
		}
	}
}

// decide asks at the terminal. Anything but a yes denies the call, and other words go to the model as the reason.
func (r *run) decide(ctx context.Context, c *client.Client, keys *keyboard, approval events.Approval) error {
	call := term.Line(approval.Tool) + " " + term.CleanJSON(approval.Arguments)
	unanswered := failf(exitAttention, "this call needs approval, and there is no terminal to ask at:\n  %s", call)
	if !term.IsTerminal(os.Stdin) || !term.IsTerminal(os.Stderr) {
		return unanswered
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	if !approval.ExpiresAt.IsZero() {
		defer time.AfterFunc(time.Until(approval.ExpiresAt), cancel).Stop()
	}
	since := time.Now()
	r.errs.Printf("%s %s\n  [y]es, [n]o, or what to do instead: ", r.errs.Paint(term.Yellow.Strong(), "Allow"), call)
	answer, ok := keys.line(asking, since)
	if !ok {
		if r.errs.Printf("\n"); asking.Err() == nil {
			return unanswered
		}
		return clock.Sleep(ctx, attentionPoll) // the node records the expiry
	}
	decision := client.Decision{Decision: events.DecisionDenied}
	switch strings.ToLower(answer) {
	case "y", "yes":
		decision.Decision = events.DecisionApproved
	case "n", "no":
	default:
		decision.Note = answer
	}
	_, err := c.Decide(ctx, approval.ID, decision)
	if status := client.StatusOf(err); status == http.StatusConflict || status == http.StatusNotFound {
		return nil // it has just expired, as the transcript will show
	}
	return err
}

// keyboard reads standard input only from the first question on, since a
// background job that reads its terminal is stopped.
type keyboard struct {
	lines chan typedLine
}

type typedLine struct {
	text string
	at   time.Time
}

// line returns the next line typed after since: an earlier one was meant for another question.
func (k *keyboard) line(ctx context.Context, since time.Time) (string, bool) {
	if k.lines == nil {
		k.lines = make(chan typedLine, 64)
		go func() {
			defer close(k.lines)
			for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
				k.lines <- typedLine{strings.TrimSpace(scanner.Text()), time.Now()}
			}
		}()
	}
	for {
		select {
		case line, open := <-k.lines:
			if !open || !line.at.Before(since) {
				return line.text, open
			}
		case <-ctx.Done():
			return "", false
		}
	}
}
