package client

import (
	"context"
	"io"
	"net/http"
)

// Diff returns what a session changed in its workspace, as a patch for git apply. The caller closes it.
func (c *Client) Diff(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/diff"))
}

// Archive returns a session's workspace as a gzipped tar file. The caller closes it.
func (c *Client) Archive(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/archive"))
}

// Export returns one session in the form that Import takes. The caller closes it.
func (c *Client) Export(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, sessionPath(id, "/export"))
}

// Backup returns every session in the form that Import takes. The caller closes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/backup")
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

// Verify replays journals from their start and reports damage.
func (c *Client) Verify(ctx context.Context, v Verify) (Verified, error) {
	return call[Verified](ctx, c, http.MethodPost, "/verify", v)
}
