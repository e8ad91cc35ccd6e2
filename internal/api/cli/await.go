package cli

import (
	"context"
	"net/http"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/clock"
)

const (
	firstPoll   = 50 * time.Millisecond
	slowestPoll = 2 * time.Second
	// maxOutage is how long the node may be away before a wait gives up.
	maxOutage = 2 * time.Minute
)

var unfinished = []events.Status{events.StatusApproval, events.StatusWaiting, events.StatusRunning, events.StatusQueued}

// awaitAll returns when no goal of the receipts is active, with each one's Session
// filled in. It counts them by status.
func (a *app) awaitAll(ctx context.Context, c *client.Client, receipts []receipt) (map[events.Status]int, error) {
	defer a.errs.Overwrite("")
	answered := time.Now()
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		switch counts, err := poll(ctx, c, receipts); {
		case err == nil:
			answered = time.Now()
			left := counts[events.StatusApproval] + counts[events.StatusWaiting] + counts[events.StatusRunning] + counts[events.StatusQueued]
			if left == 0 {
				return counts, nil
			}
			a.progress("Waiting", len(receipts)-left, len(receipts), a.describeCounts(counts))
		case client.StatusOf(err) == http.StatusUnauthorized || time.Since(answered) > maxOutage:
			return nil, err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// poll counts the receipts by status. It takes one list of the sessions at work,
// and reads a session only once the list no longer has it.
func poll(ctx context.Context, c *client.Client, receipts []receipt) (map[events.Status]int, error) {
	working := map[string]events.Status{}
	for s, err := range c.Sessions(ctx, client.Filter{Statuses: unfinished, Limit: listPageSize}) {
		if err != nil {
			return nil, err
		}
		working[s.ID] = s.Status()
	}
	counts := map[events.Status]int{}
	for i := range receipts {
		r := &receipts[i]
		status, listed := working[r.SessionID]
		switch {
		case r.Error != "":
			continue
		case r.Session != nil:
			status = r.Session.Status()
		case !listed:
			s, err := c.Session(ctx, r.SessionID)
			if client.StatusOf(err) == http.StatusNotFound {
				s = events.Session{ID: r.SessionID, State: events.StateIdle} // deleted meanwhile
			} else if err != nil {
				return nil, err
			}
			if status = s.Status(); s.State == events.StateIdle {
				r.Session = &s
			}
		}
		counts[status]++
	}
	return counts, nil
}
