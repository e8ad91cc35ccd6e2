package commands

import (
	"context"
	"net/http"

	"harness-node/client"
	"harness-node/internal/node"
)

// steeringRows change what a session does.
func steeringRows(n *node.Node) []Command {
	return []Command{{
		Name: "prompt", Summary: "Store input for the model", Role: Submitter,
		Route:   post("/session/{id}/prompt_async", http.StatusAccepted, "prompt"),
		Handler: onSession(n.Sessions.Prompt),
	}, {
		Name: "compact", Summary: "Fold an idle session's history", Role: Submitter,
		Route: post("/session/{id}/compact", http.StatusOK, "compact"), Span: Slow,
		Handler: onSession(n.Sessions.Compact),
	}, {
		Name: "abort", Summary: "Stop the model call or tool, and pause the goal", Role: Submitter,
		Route:   post("/session/{id}/abort", http.StatusNoContent, "abort"),
		Handler: action(n.Sessions.Abort),
	}, {
		Name: "signal", Summary: "End a wait for a named signal", Role: Submitter,
		Route:   post("/session/{id}/signal", http.StatusAccepted, "signal"),
		Handler: onSession(n.Sessions.Signal),
	}, {
		Name: "set_goal", Summary: "Set or update the goal", Role: Submitter,
		Route:   post("/session/{id}/goal", http.StatusAccepted, "setGoal"),
		Handler: onSession(n.Sessions.SetGoal),
	}, {
		Name: "clear_goal", Summary: "Remove the goal", Role: Submitter,
		Route:   del("/session/{id}/goal", "clearGoal"),
		Handler: action(n.Sessions.ClearGoal),
	}, {
		Name: "pause_goal", Summary: "Pause once the running tool has finished", Role: Submitter,
		Route: post("/session/{id}/goal/pause", http.StatusAccepted, "pauseGoal"),
		Handler: Call(func(ctx context.Context, r toSession) (client.Accepted, error) {
			return n.Sessions.PauseGoal(ctx, r.target())
		}),
	}, {
		Name: "resume_goal", Summary: "Continue a paused goal", Role: Submitter,
		Route:   post("/session/{id}/goal/resume", http.StatusAccepted, "resumeGoal"),
		Handler: onSession(n.Sessions.ResumeGoal),
	}, {
		Name: "decide", Summary: "Approve or deny a tool call", Role: Operator,
		Route:   post("/approval/{id}", http.StatusAccepted, "decide"),
		Handler: onApproval(n.Sessions.Decide),
	}}
}
