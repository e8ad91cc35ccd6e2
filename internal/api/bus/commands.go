package bus

import (
	"context"
	"io"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// command is one endpoint of the service. The service and the AsyncAPI document are both made from these.
type command struct {
	name, summary string
	// subject follows the prefix.
	subject string
	endpoint
	// lasting means that it can take minutes, and is cut short by a drain.
	lasting bool
}

func newCommand(name, summary string, e endpoint) command {
	return command{name: name, summary: summary, subject: "cmd." + name, endpoint: e}
}

func (c command) mayLast() command {
	c.lasting = true
	return c
}

func commands(n *node.Node) []command {
	a := adapter{n}
	return []command{
		{name: "submit", summary: "Create a session and set its goal", subject: "goals.submit", endpoint: call[empty](n.Sessions.Submit)},
		newCommand("create", "Create an idle session", call[keyed](n.Sessions.Create)),
		newCommand("list", "List sessions", paged(n.Sessions.List)),
		newCommand("get", "Read a session", call[toSession](a.session)),
		newCommand("delete", "Stop a session and remove all of its data", action(n.Sessions.Delete)),
		newCommand("messages", "Read the history", call[toSession](a.messages)),
		newCommand("prompt", "Store input for the model", call[toSession](n.Sessions.Prompt)),
		newCommand("compact", "Fold an idle session's history", call[toSession](n.Sessions.Compact)).mayLast(),
		newCommand("abort", "Stop the model call or tool, and pause the goal", action(n.Sessions.Abort)),
		newCommand("signal", "End a wait for a named signal", call[toSession](n.Sessions.Signal)),
		newCommand("wait", "Wait for the session or its goal", call[toSession](a.wait)).mayLast(),

		newCommand("set_goal", "Set or update the goal", call[toSession](n.Sessions.SetGoal)),
		newCommand("clear_goal", "Remove the goal", action(n.Sessions.ClearGoal)),
		newCommand("pause_goal", "Pause once the running tool has finished", call[toSession](a.pauseGoal)),
		newCommand("resume_goal", "Continue a paused goal", call[toSession](n.Sessions.ResumeGoal)),

		newCommand("approvals", "List the tool calls that wait for a decision", paged(n.Sessions.Approvals)),
		newCommand("decide", "Approve or deny a tool call", call[toApproval](n.Sessions.Decide)),

		newCommand("diff", "Fetch the session's changes as a patch", stream[toSession](a.diff)),
		newCommand("fork", "Start a new session from a step of this one", call[toSession](n.Transfer.Fork)),
		newCommand("verify", "Replay journals and report damage", call[empty](n.Transfer.Verify)),

		newCommand("stats", "Count sessions by status", report(n.Sessions.Stats)),
		newCommand("nodes", "List the running nodes", report(n.Nodes)),
		newCommand("models", "List the configured models", report(n.Models.List)),
	}
}

// These bodies hold what HTTP has in the query.
type (
	listing struct {
		client.Filter
		After string `json:"after,omitzero"`
	}
	history struct {
		All bool `json:"all,omitzero"`
	}
	waiting struct {
		Until    client.Until `json:"until,omitzero"`
		TimeoutS *float64     `json:"timeout_s,omitzero"`
	}
)

func paged[Item any](list func(ctx context.Context, f client.Filter, after string) (request.Page[Item], error)) endpoint {
	return call[empty](func(ctx context.Context, _ request.Target, l listing) (request.Page[Item], error) {
		return list(ctx, l.Filter, l.After)
	})
}

// adapter gives the node's other methods the shape of a command.
type adapter struct{ node *node.Node }

func (a adapter) session(ctx context.Context, to request.Target, _ empty) (events.Session, error) {
	return a.node.Sessions.Get(ctx, to.ID)
}

func (a adapter) messages(ctx context.Context, to request.Target, h history) ([]events.Message, error) {
	return a.node.Sessions.Messages(ctx, to.ID, h.All)
}

func (a adapter) pauseGoal(ctx context.Context, to request.Target, _ empty) (client.Accepted, error) {
	return a.node.Sessions.PauseGoal(ctx, to)
}

func (a adapter) diff(ctx context.Context, to request.Target, _ empty, w io.Writer) error {
	return a.node.Sessions.Diff(ctx, to.ID, w)
}

func (a adapter) wait(ctx context.Context, to request.Target, w waiting) (client.Standing, error) {
	timeout, ok := protocol.DefaultWait, true
	if w.TimeoutS != nil {
		timeout, ok = protocol.Seconds(*w.TimeoutS)
	}
	if !ok {
		return client.Standing{}, refusal.New(refusal.Invalid, "timeout_s: must be a number of seconds")
	}
	return a.node.Sessions.Wait(ctx, to.ID, w.Until, timeout)
}
