package cli

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/clock"
	"harness-node/internal/util/words"
)

const (
	firstPoll   = 50 * time.Millisecond
	slowestPoll = time.Second
	// maxOutage is how long the node may be away before a wait gives up.
	maxOutage = 10 * time.Minute
	// logEvery is the least time between two lines of progress where there is no terminal.
	logEvery = 10 * time.Second
)

// awaitAll returns the report once nothing more will happen unasked, and fills in each receipt's Session.
func (a *app) awaitAll(ctx context.Context, c *client.Client, batch string, receipts []*receipt) (done report, err error) {
	show := a.progressOfBatch()
	err = a.poll(ctx, c, func() (bool, error) {
		var standing *client.Batch
		var sessions []events.Session
		if batch != "" {
			b, err := c.Batch(ctx, batch)
			if err == nil && b.Status == client.BatchRunning {
				show(b)
				return false, nil
			}
			if standing = &b; err == nil {
				sessions, err = sessionsOf(ctx, c, batch)
			}
			if client.StatusOf(err) == http.StatusNotFound {
				return true, failf(exitUnfinished, "batch %s has been deleted", batch)
			} else if err != nil {
				return false, err
			}
		}
		others, err := fillIn(ctx, c, receipts, sessions)
		done = newReport(standing, append(sessions, others...))
		return err == nil, err
	})
	return done, err
}

// fillIn gives each receipt its session. It waits for those that are outside the batch, and returns them.
func fillIn(ctx context.Context, c *client.Client, receipts []*receipt, inBatch []events.Session) (others []events.Session, err error) {
	byID := map[string]*events.Session{}
	for i, s := range inBatch {
		byID[s.ID] = &inBatch[i]
	}
	for _, r := range receipts {
		if r.Session = byID[r.SessionID]; r.Session != nil || r.Error != "" {
			continue
		}
		var s events.Session
		_, err := c.Wait(ctx, r.SessionID, client.UntilIdle)
		if err == nil {
			s, err = c.Session(ctx, r.SessionID)
		}
		if client.StatusOf(err) == http.StatusNotFound {
			s = events.Session{ID: r.SessionID, State: events.StateIdle} // deleted meanwhile
		} else if err != nil {
			return nil, err
		}
		r.Session, others = &s, append(others, s)
	}
	return others, nil
}

// poll calls ask until that is done. It outlasts a restart of the node, also at another address.
func (a *app) poll(ctx context.Context, c *client.Client, ask func() (done bool, err error)) error {
	defer a.errs.Overwrite("")
	answered := time.Now()
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		switch done, err := ask(); {
		case done:
			return err
		case err == nil:
			answered = time.Now()
		case client.StatusOf(err) == http.StatusUnauthorized || time.Since(answered) > maxOutage:
			return err
		default:
			a.errs.Overwrite("Waiting for the node to come back")
			if again, err := a.connect(); err == nil {
				c.HTTP.CloseIdleConnections()
				c.URL, c.Token, c.HTTP = again.URL, again.Token, again.HTTP
			}
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// progressOfBatch redraws one line on a terminal, and elsewhere writes one now and then.
func (a *app) progressOfBatch() func(client.Batch) {
	logged, last := time.Time{}, ""
	return func(b client.Batch) {
		detail := a.describeCounts(b.ByStatus)
		if b.CostUSD > 0 {
			detail += ", " + words.Dollars(b.CostUSD) + " so far"
		}
		total, left := countGoals(b)
		if a.errs.Terminal() {
			a.progress("Waiting", total-left, total, detail)
		} else if detail != last && time.Since(logged) >= logEvery {
			a.errs.Printf("Waiting: %s\n", detail)
			logged, last = time.Now(), detail
		}
	}
}

func countGoals(b client.Batch) (total, unfinished int) {
	for status, n := range b.ByStatus {
		if total += n; status.Unfinished() {
			unfinished += n
		}
	}
	return total, unfinished
}

// progress redraws one line on a terminal.
func (a *app) progress(doing string, done, total int, detail string) {
	line := fmt.Sprintf("%s %s %s/%s", doing, term.Bar(done, total, 16), words.Number(done), words.Number(total))
	if term.Width(line+detail)+2 < a.errs.Width() {
		line += "  " + detail
	}
	a.errs.Overwrite(line)
}
