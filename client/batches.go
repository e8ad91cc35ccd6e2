package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"

	"harness-node/events"
	"harness-node/internal/util/clock"
)

func batchPath(id, rest string) string { return "/batch/" + url.PathEscape(id) + rest }

// BatchLimits bound all the goals of a batch together. A zero value is a limit that was not given.
type BatchLimits struct {
	// MaxCostUSD counts every model call of the batch's sessions and their sub-goals.
	MaxCostUSD float64 `json:"max_cost_usd,omitzero" zero:"refused"`
	// MaxConcurrent is how many of those sessions may work at once, on all nodes.
	MaxConcurrent int `json:"max_concurrent,omitzero" zero:"refused"`
}

// NewBatch is a set of goals with limits in common. Sent again with the same ID,
// it adds the goals that are new, and replaces the limits that it gives.
type NewBatch struct {
	// ID may be left out, and the node then makes one.
	ID string `json:"id,omitzero"`
	// Goals have IDs that count within the batch. One without an ID is known by its terms.
	Goals []Submission `json:"goals"`
	BatchLimits
	// Labels go to every goal that has no label of that name.
	Labels map[string]string `json:"labels,omitempty"`
}

// BatchStatus says whether anything more will happen in a batch unasked.
type BatchStatus string

// The statuses of a batch.
const (
	BatchRunning BatchStatus = "running"
	// BatchPaused means that goals are left, and wait for someone: see the batch's Reason.
	BatchPaused BatchStatus = "paused"
	// BatchDone means that each goal has been achieved, or has paused for a reason of its own.
	BatchDone BatchStatus = "done"
)

// Batch is where a batch stands.
type Batch struct {
	// ID names the batch.
	ID string `json:"id"`
	// CreatedAt is when it was first submitted.
	CreatedAt time.Time   `json:"created_at"`
	Status    BatchStatus `json:"status"`
	// Submitter is the named token that owns the batch and pays for it, if one does.
	Submitter string `json:"submitter,omitzero"`
	// Reason says why a paused batch is paused.
	Reason string `json:"reason,omitzero"`
	// ByStatus counts the goals, without their sub-goals. It has an entry for every status.
	ByStatus map[events.Status]int `json:"by_status"`
	// CostUSD is the sum of what its sessions' own calls cost, sub-goals included.
	CostUSD float64 `json:"cost_usd"`
	// CostUnknown says that some of those calls had no known price, so that CostUSD leaves them out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
	BatchLimits
	// Labels go to every new goal that has no label of that name.
	Labels map[string]string `json:"labels,omitempty"`
}

// SubmittedBatch answers a NewBatch.
type SubmittedBatch struct {
	Batch
	// Goals answers each goal of the request, in its order.
	Goals []Submitted `json:"goals"`
}

// SubmitBatch stores a batch's goals, and returns without waiting for any. If one is refused, none is stored.
func (c *Client) SubmitBatch(ctx context.Context, b NewBatch) (SubmittedBatch, error) {
	return call[SubmittedBatch](ctx, c, http.MethodPost, "/batch", b)
}

// Batches yields every batch, the newest first. An error ends it.
func (c *Client) Batches(ctx context.Context) iter.Seq2[Batch, error] {
	return pages[Batch](ctx, c, "/batch")
}

// Batch reads a batch. [Filter] lists its sessions.
func (c *Client) Batch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, http.MethodGet, batchPath(id, ""), nil)
}

// WaitBatch returns once a batch is done or paused. Like Wait, it rides out a restart of the node.
func (c *Client) WaitBatch(ctx context.Context, id string) (Batch, error) {
	var link reconnector
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		batch, err := c.Batch(ctx, id)
		switch {
		case err != nil:
			err = link.pause(ctx, err)
		case batch.Status != BatchRunning:
			return batch, nil
		default:
			link.connected()
			err = clock.Sleep(ctx, pause)
		}
		if err != nil {
			return batch, err
		}
	}
}

// PauseBatch starts no more of a batch's goals, and queues those at work before their next model call.
func (c *Client) PauseBatch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, http.MethodPost, batchPath(id, "/pause"), nil)
}

// ResumeBatch lets a batch go on, and resumes those of its goals that paused by themselves.
// Limits that are not zero replace the old ones.
func (c *Client) ResumeBatch(ctx context.Context, id string, limits BatchLimits) (Batch, error) {
	return call[Batch](ctx, c, http.MethodPost, batchPath(id, "/resume"), limits)
}

// DeleteBatch stops and removes a batch with all its sessions.
func (c *Client) DeleteBatch(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, batchPath(id, ""))
}
