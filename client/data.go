package client

import (
	"context"
	"io"
	"net/http"

	"harness-node/events"
)

// Diff returns what a session changed in its workspace, as a patch for git apply. The caller closes it.
func (c *Client) Diff(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/diff"))
}

// Revert undoes an idle session's changes to its workdir. It keeps the user's own changes,
// and names the files that both have changed.
func (c *Client) Revert(ctx context.Context, id string) (events.Reverted, error) {
	return call[events.Reverted](ctx, c, http.MethodPost, sessionPath(id, "/revert"), nil)
}

// Archive returns a session's workspace as a gzipped tar file. The caller closes it.
func (c *Client) Archive(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/archive"))
}

// Fork asks for a new session that starts from a step of another.
type Fork struct {
	// Seq is the last event to copy. Zero means all.
	Seq uint64 `json:"seq,omitzero"`
	// Model, if set, replaces the session's model.
	Model string `json:"model,omitzero"`
	// Goal, if set, is pursued at once.
	Goal *events.Goal `json:"goal,omitzero"`
}

// Fork makes a new session from a step of another.
func (c *Client) Fork(ctx context.Context, id string, f Fork) (events.Session, error) {
	return call[events.Session](ctx, c, http.MethodPost, sessionPath(id, "/fork"), f)
}

// Export returns one session in the form that Import takes. The caller closes it.
func (c *Client) Export(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/export"))
}

// Backup returns every session in the form that Import takes. The caller closes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/backup")
}

// Imported says what an import did, by session ID.
type Imported struct {
	// Sessions are those that were added.
	Sessions []string `json:"sessions"`
	// Skipped were there already, and are unchanged.
	Skipped []string `json:"skipped"`
	// Refused says why each message of the bus's queue, or other record, could not be stored.
	Refused []string `json:"refused,omitempty"`
}

// Import stores the sessions of an export or a backup.
func (c *Client) Import(ctx context.Context, export io.Reader) (Imported, error) {
	res, err := c.open(ctx, http.MethodPost, "/import", "application/octet-stream", export)
	if err != nil {
		return Imported{}, err
	}
	defer res.Body.Close()
	return decode[Imported](res)
}

// Verify asks for journals to be replayed and checked.
type Verify struct {
	// SessionID is the one session to check. Empty means all.
	SessionID string `json:"session_id,omitzero"`
}

// Verified answers a Verify.
type Verified struct {
	// Sessions counts those that were checked.
	Sessions int      `json:"sessions"`
	Damaged  []Damage `json:"damaged"`
}

// Damage is what is wrong with one session's journal or, without a SessionID, with the store's files.
type Damage struct {
	SessionID string `json:"session_id"`
	// Error says what is wrong.
	Error string `json:"error"`
}

// Verify replays journals from their start and reports damage.
func (c *Client) Verify(ctx context.Context, v Verify) (Verified, error) {
	return call[Verified](ctx, c, http.MethodPost, "/verify", v)
}
