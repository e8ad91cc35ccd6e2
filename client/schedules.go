package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

func schedulePath(name string) string { return "/schedule/" + url.PathEscape(name) }

// NewSchedule is a batch that is submitted anew at set times. Each time is a firing.
type NewSchedule struct {
	// Cron is five fields as in a crontab, a word such as "@daily", or an interval such as "@every 90s".
	Cron string `json:"cron"`
	// Timezone is the IANA name of the zone in which Cron is read. Empty means UTC.
	Timezone string `json:"timezone,omitzero"`
	// Goals are those of each firing's batch. The firing's time is added to the name of each branch that they push.
	Goals []Submission `json:"goals"`
	BatchLimits
	// Labels go to each batch, together with one that names the schedule.
	Labels map[string]string `json:"labels,omitempty"`
}

// Schedule is a stored schedule, and how its firings have gone.
type Schedule struct {
	// Name is the one that it was stored under.
	Name string `json:"name"`
	NewSchedule
	// NextAt is when it fires next.
	NextAt time.Time `json:"next_at"`
	// LastBatch is the ID of the last firing's batch.
	LastBatch string `json:"last_batch,omitzero"`
	// Skipped counts the firings since that one which were left out, because its batch was still running.
	Skipped int `json:"skipped,omitzero"`
	// Error says why the last firing's batch was refused, if it was.
	Error string `json:"error,omitzero"`
}

// PutSchedule stores a schedule, in place of any other of that name.
func (c *Client) PutSchedule(ctx context.Context, name string, s NewSchedule) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodPut, schedulePath(name), s)
}

// Schedules lists every schedule by name.
func (c *Client) Schedules(ctx context.Context) ([]Schedule, error) {
	return call[[]Schedule](ctx, c, http.MethodGet, "/schedule", nil)
}

// Schedule reads a schedule.
func (c *Client) Schedule(ctx context.Context, name string) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodGet, schedulePath(name), nil)
}

// DeleteSchedule ends a schedule's firings. The batches that it has started stay.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, schedulePath(name))
}
