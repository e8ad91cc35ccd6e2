package client

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"harness-node/internal/util/clock"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 3 * time.Second
	// maxOutage is how long a node may be away before a wait or a stream gives up.
	maxOutage = 2 * time.Minute
)

// reconnector paces the attempts to get a lost node back. A node that never
// answered is not waited for, so that a wrong address fails at once.
type reconnector struct {
	known  bool
	lostAt time.Time
}

func (r *reconnector) connected() { *r = reconnector{known: true} }

// pause sleeps until the next attempt, or returns the reason to make none.
func (r *reconnector) pause(ctx context.Context, cause error) error {
	status := StatusOf(cause)
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		r.known = true
	} else if status != 0 {
		return cause
	}
	if r.lostAt.IsZero() {
		r.lostAt = time.Now()
	}
	outage := time.Since(r.lostAt)
	if !r.known || outage > maxOutage {
		return cause
	}
	return clock.Sleep(ctx, firstPause+rand.N(min(outage, maxPause)+1))
}
