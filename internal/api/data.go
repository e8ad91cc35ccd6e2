package api

import (
	"context"
	"io"
	"net/http"

	"harness-node/client"
)

const gzipType = "application/gzip"

func (s *Server) backup() endpoint {
	return s.download(gzipType, func(ctx context.Context, _ string, w io.Writer) error { return s.node.Transfer.Backup(ctx, w) })
}

// upload takes an archive, whose limits are its reader's and not those of a JSON body.
func (s *Server) upload() endpoint {
	e := answer(http.StatusOK, func(r *http.Request) (client.Imported, error) { return s.node.Transfer.Import(r.Context(), r.Body) })
	e.request = content{mediaType: gzipType}
	return e
}
