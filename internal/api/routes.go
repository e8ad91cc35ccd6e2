package api

import (
	"net/http"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/protocol"
)

// route is one line of the API. The mux and the OpenAPI document are both made from these.
type route struct {
	method, path string
	// name is the operation's ID in the document.
	name, summary string
	endpoint
	params []param
	public bool
}

func newRoute(method, path, name, summary string, e endpoint, params ...param) route {
	return route{method: method, path: path, name: name, summary: summary, endpoint: e, params: params}
}

func (rt route) withoutToken() route {
	rt.public = true
	return rt
}

func (s *Server) routes() []route {
	const (
		get, post, del        = http.MethodGet, http.MethodPost, http.MethodDelete
		ok, created, accepted = http.StatusOK, http.StatusCreated, http.StatusAccepted
	)
	n := s.node
	return []route{
		newRoute(get, "/health", "health", "Say whether the node is ready for work", report(n.Health)).withoutToken(),
		newRoute(get, "/openapi.json", "openapi", "Describe this API", s.openAPI()),
		newRoute(get, "/stats", "stats", "Count sessions by status", report(n.Sessions.Stats)),
		newRoute(get, "/node", "listNodes", "List the running nodes", report(n.Nodes)),
		newRoute(get, "/model", "listModels", "List the configured models", report(n.Models.List)),

		newRoute(post, "/goal", "submit", "Create a session and set its goal", command(accepted, n.Sessions.Submit)),
		newRoute(post, "/session", "createSession", "Create an idle session", command(created, n.Sessions.Create)),
		newRoute(get, "/session", "listSessions", "List sessions", paged(n.Sessions.List),
			statusParam, labelParam, parentParam, prefixParam, limitParam, afterParam),
		newRoute(get, "/session/{id}", "getSession", "Read a session", answer(ok, s.session)),
		newRoute(del, "/session/{id}", "deleteSession", "Stop a session and remove all of its data", action(n.Sessions.Delete)),
		newRoute(get, "/session/{id}/message", "listMessages", "Read the history", answer(ok, s.messages), allParam),
		newRoute(post, "/session/{id}/prompt_async", "prompt", "Store input for the model", command(accepted, n.Sessions.Prompt)),
		newRoute(post, "/session/{id}/compact", "compact", "Fold an idle session's history", command(ok, n.Sessions.Compact)),
		newRoute(post, "/session/{id}/abort", "abort", "Stop the model call or tool, and pause the goal", action(n.Sessions.Abort)),
		newRoute(post, "/session/{id}/signal", "signal", "End a wait for a named signal", command(accepted, n.Sessions.Signal)),
		newRoute(get, "/session/{id}/wait", "wait", "Wait for the session or its goal", answer(ok, s.wait), untilParam, timeoutParam),

		newRoute(post, "/session/{id}/goal", "setGoal", "Set or update the goal", command(accepted, n.Sessions.SetGoal)),
		newRoute(del, "/session/{id}/goal", "clearGoal", "Remove the goal", action(n.Sessions.ClearGoal)),
		newRoute(post, "/session/{id}/goal/pause", "pauseGoal", "Pause once the running tool has finished", answer(accepted, s.pauseGoal)),
		newRoute(post, "/session/{id}/goal/resume", "resumeGoal", "Continue a paused goal", command(accepted, n.Sessions.ResumeGoal)),

		newRoute(get, "/approval", "listApprovals", "List the tool calls that wait for a decision", paged(n.Sessions.Approvals), limitParam, afterParam),
		newRoute(post, "/approval/{id}", "decide", "Approve or deny a tool call", command(accepted, n.Sessions.Decide)),

		newRoute(get, "/session/{id}/diff", "diff", "Fetch the session's changes as a patch", s.download("text/x-diff", n.Sessions.Diff)),
		newRoute(get, "/session/{id}/archive", "archive", "Fetch the workspace as a gzipped tar file", s.download(gzipType, n.Sessions.Archive)),

		newRoute(post, "/session/{id}/fork", "fork", "Start a new session from a step of this one", command(created, n.Transfer.Fork)),
		newRoute(get, "/session/{id}/export", "export", "Fetch the session with its history and files", s.download(gzipType, n.Transfer.Export)),
		newRoute(get, "/backup", "backup", "Fetch every session", s.backup()),
		newRoute(post, "/import", "import", "Add the sessions of an export or a backup", s.upload()),
		newRoute(post, "/verify", "verify", "Replay journals and report damage", command(ok, n.Transfer.Verify)),

		newRoute(get, "/event", "follow", "Follow events", s.eventStream(), sessionParam, fromParam, liveParam, followParam),
	}
}

func (s *Server) session(r *http.Request) (events.Session, error) {
	return s.node.Sessions.Get(r.Context(), r.PathValue("id"))
}

func (s *Server) pauseGoal(r *http.Request) (client.Accepted, error) {
	return s.node.Sessions.PauseGoal(r.Context(), targetOf(r))
}

func (s *Server) messages(r *http.Request) ([]events.Message, error) {
	q := queryOf(r)
	all := q.flag(allParam, false)
	if q.err != nil {
		return nil, q.err
	}
	return s.node.Sessions.Messages(r.Context(), r.PathValue("id"), all)
}

func (s *Server) wait(r *http.Request) (client.Standing, error) {
	q := queryOf(r)
	timeout := q.seconds(timeoutParam, protocol.DefaultWait)
	if q.err != nil {
		return client.Standing{}, q.err
	}
	ctx, cancel := s.untilShutdown(r)
	defer cancel()
	return s.node.Sessions.Wait(ctx, r.PathValue("id"), client.Until(q.text(untilParam)), timeout)
}
