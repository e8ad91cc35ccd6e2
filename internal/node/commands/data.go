package commands

import (
	"context"
	"io"
	"net/http"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node"
)

// dataRows fetch, copy and check what sessions have stored.
func dataRows(n *node.Node) []Command {
	tooLarge := Bus{AbsentBecause: "an archive seldom fits into one message"}
	return []Command{{
		Name: "diff", Summary: "Fetch the session's changes as a patch", Role: Viewer,
		Route:   get("/session/{id}/diff", "diff"),
		Handler: sessionFile(DiffType, n.Sessions.Diff),
	}, {
		Name: "revert", Summary: "Undo an idle session's changes to its workdir", Role: Submitter,
		Route: post("/session/{id}/revert", http.StatusOK, "revert"), Span: Slow,
		Handler: Call(func(ctx context.Context, r toSession) (events.Reverted, error) {
			result, err := n.Sessions.Send(ctx, r.target(), session.Revert{})
			return result.Reverted, err
		}),
	}, {
		Name: "archive", Summary: "Fetch the workspace as a gzipped tar file", Role: Viewer,
		Route: get("/session/{id}/archive", "archive"), Bus: tooLarge,
		Handler: sessionFile(GzipType, n.Sessions.Archive),
	}, {
		Name: "fork", Summary: "Start a new session from a step of this one", Role: Submitter,
		Route:   post("/session/{id}/fork", http.StatusCreated, "fork"),
		Handler: onSession(n.Transfer.Fork),
	}, {
		Name: "export", Summary: "Fetch the session with its history and files", Role: Viewer,
		Route: get("/session/{id}/export", "export"), Bus: tooLarge,
		Handler: sessionFile(GzipType, n.Transfer.Export),
	}, {
		Name: "backup", Summary: "Fetch every session", Role: Admin,
		Route: get("/backup", "backup"), Bus: tooLarge,
		Handler: download(GzipType, func(ctx context.Context, _ struct{}, w io.Writer) error { return n.Transfer.Backup(ctx, w) }),
	}, {
		Name: "import", Summary: "Add the sessions of an export or a backup", Role: Admin,
		Route: post("/import", http.StatusOK, "import"), Bus: tooLarge,
		Handler: upload(n.Transfer.Import),
	}, {
		Name: "verify", Summary: "Replay journals and report damage", Role: Operator,
		Route:   post("/verify", http.StatusOK, "verify"),
		Handler: bodyOnly(n.Transfer.Verify),
	}}
}
