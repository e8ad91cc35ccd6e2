package api

import (
	"fmt"
	"net/http"

	"harness-node/client"
	"harness-node/internal/api/protocol"
)

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, refused := protocol.Status(err)
	if !refused {
		s.logFailure(r, err)
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeError(w, status, err.Error())
}

// abort breaks off a reply that has begun, so that the caller cannot take it for complete.
func (s *Server) abort(r *http.Request, err error) {
	s.logFailure(r, err)
	panic(http.ErrAbortHandler)
}

func (s *Server) logFailure(r *http.Request, err error) {
	if r.Context().Err() == nil && s.closing.Err() == nil {
		s.log.Error("request failed", "route", r.Pattern, "error", err)
	}
}

func writeError(w http.ResponseWriter, status int, message string) {
	_ = writeJSON(w, status, client.Error{Message: message}) // a string always encodes
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	writeError(w, http.StatusNotFound, fmt.Sprintf("no route %.200q: GET /openapi.json lists them", r.URL.Path))
}

func wrongMethod(allowed string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", allowed)
		writeError(w, http.StatusMethodNotAllowed, fmt.Sprintf("%s takes %s", r.Pattern, allowed))
	}
}
