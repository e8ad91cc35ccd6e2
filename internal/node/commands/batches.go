package commands

import (
	"context"
	"net/http"

	"harness-node/client"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
)

// batchRows make, read, steer and remove batches.
func batchRows(n *node.Node) []Command {
	return []Command{{
		Name: "submit_batch", Summary: "Queue goals that share limits, or add more to their batch", Role: Submitter,
		Route: post("/batch", http.StatusAccepted, "submitBatch"), Span: Slow,
		Handler: bodyOnly(func(ctx context.Context, to request.Target, asked client.NewBatch) (client.SubmittedBatch, error) {
			if err := n.Schedules.CheckUnreserved(ctx, asked.ID); err != nil {
				return client.SubmittedBatch{}, err
			}
			return n.Batches.Submit(ctx, to, asked)
		}),
	}, {
		Name: "batches", Summary: "List batches", Role: Viewer,
		Route: get("/batch", "listBatches"),
		Handler: paged(func(ctx context.Context, r paging) (request.Page[client.Batch], error) {
			return n.Batches.List(ctx, r.Limit, r.After)
		}),
	}, {
		Name: "get_batch", Summary: "Read a batch", Role: Viewer,
		Route:   get("/batch/{id}", "getBatch"),
		Handler: Call(func(ctx context.Context, r toBatch) (client.Batch, error) { return n.Batches.Get(ctx, r.ID) }),
	}, {
		Name: "pause_batch", Summary: "Queue a batch's goals before their next model call", Role: Submitter,
		Route:   post("/batch/{id}/pause", http.StatusOK, "pauseBatch"),
		Handler: Call(func(ctx context.Context, r toBatch) (client.Batch, error) { return n.Batches.Pause(ctx, r.ID) }),
	}, {
		Name: "resume_batch", Summary: "Let a batch and its paused goals go on, perhaps under higher limits", Role: Submitter,
		Route: post("/batch/{id}/resume", http.StatusOK, "resumeBatch"), Span: Slow,
		Handler: Call(func(ctx context.Context, r resumeBatch) (client.Batch, error) {
			return n.Batches.Resume(ctx, r.ID, r.Body)
		}),
	}, {
		Name: "delete_batch", Summary: "Stop a batch and remove it with all its sessions", Role: Submitter,
		Route: del("/batch/{id}", "deleteBatch"), Span: Slow,
		Handler: newHandler(Content{}, func(ctx context.Context, r toBatch) (Reply, error) { return Nothing{}, n.Batches.Delete(ctx, r.ID) }),
	}}
}

type toBatch struct {
	ID string `json:"batch_id" path:"id" doc:"The batch's ID"`
	idempotencyKey
}

type resumeBatch struct {
	toBatch
	Body client.BatchLimits `json:",embed"`
}
