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
	"harness-node/internal/cli/term"
)

// attend is untilIdle with a person at hand. The transcript stops whenever a call
// needs a decision, in the session or in one of its sub-goals, so that the question is the last thing shown.
func (r *run) attend(ctx context.Context, w *watcher) (events.Session, error) {
	var keys keyboard
	for {
		watching, stop := context.WithCancel(ctx)
		asked := make(chan events.Approval, 1)
		go func() {
			defer close(asked)
			if approval, err := nextApproval(watching, w.client); err == nil {
				asked <- approval
				stop()
			}
		}()
		s, err := w.untilIdle(watching)
		stop()
		approval, pending := <-asked
		if !pending || err == nil || ctx.Err() != nil {
			return s, err
		}
		if err := w.print(ctx, client.Stream{StoredOnly: true}); err != nil {
			return s, err
		}
		if err := r.decide(ctx, w.client, &keys, approval); err != nil {
			return s, err
		}
	}
}

// approvalPoll is how often a run looks for approvals.
const approvalPoll = 250 * time.Millisecond

// nextApproval waits for a call that needs a decision.
func nextApproval(ctx context.Context, c *client.Client) (events.Approval, error) {
	for {
		if pending, _ := take(c.Approvals(ctx), 1); len(pending) > 0 { // a failure is tried again
			return pending[0], nil
		}
		if err := sleep(ctx, approvalPoll); err != nil {
			return events.Approval{}, err
		}
	}
}

// decide asks at the terminal. Anything but a yes denies the call, and other words go to the model as the reason.
func (r *run) decide(ctx context.Context, c *client.Client, keys *keyboard, approval events.Approval) error {
	call := term.Line(approval.Tool) + " " + term.CleanJSON(approval.Arguments)
	unanswered := failf(exitApproval, "this call needs approval, and there is no terminal to ask at:\n  %s", call)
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
		return sleep(ctx, approvalPoll) // the node records the expiry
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
