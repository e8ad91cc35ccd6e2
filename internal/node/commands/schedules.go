package commands

import (
	"context"
	"net/http"

	"harness-node/client"
	"harness-node/internal/node"
)

// scheduleRows store, read and remove schedules.
func scheduleRows(n *node.Node) []Command {
	return []Command{{
		Name: "put_schedule", Summary: "Submit a batch at set times", Role: Admin,
		Route: Route{http.MethodPut, "/schedule/{name}", http.StatusOK, "putSchedule"},
		Handler: Call(func(ctx context.Context, r putSchedule) (client.Schedule, error) {
			return n.Schedules.Put(ctx, r.Name, r.Body)
		}),
	}, {
		Name: "schedules", Summary: "List schedules", Role: Viewer,
		Route:   get("/schedule", "listSchedules"),
		Handler: Report(n.Schedules.List),
	}, {
		Name: "get_schedule", Summary: "Read a schedule", Role: Viewer,
		Route:   get("/schedule/{name}", "getSchedule"),
		Handler: Call(func(ctx context.Context, r toSchedule) (client.Schedule, error) { return n.Schedules.Get(ctx, r.Name) }),
	}, {
		Name: "delete_schedule", Summary: "End a schedule, and keep its batches", Role: Admin,
		Route: del("/schedule/{name}", "deleteSchedule"),
		Handler: newHandler(Content{}, func(ctx context.Context, r toSchedule) (Reply, error) {
			return Nothing{}, n.Schedules.Delete(ctx, r.Name)
		}),
	}}
}

type toSchedule struct {
	Name string `json:"name" path:"name" doc:"The schedule's name"`
	idempotencyKey
}

type putSchedule struct {
	toSchedule
	Body client.NewSchedule `json:",embed"`
}
