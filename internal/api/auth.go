package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"

	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/request"
)

// guard lets through the requests that carry a token, with their caller in their context.
func (s *Server) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		secret := protocol.Bearer(r.Header.Get("Authorization"))
		// Comparing hashes hides the token's length as well.
		if hash := sha256.Sum256([]byte(secret)); secret != "" && subtle.ConstantTimeCompare(hash[:], s.tokenHash[:]) == 1 {
			next(w, r.WithContext(request.WithCaller(r.Context(), request.NodeCaller)))
			return
		}
		ctx, done, err := s.node.Tokens.Admit(r.Context(), secret)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		defer done()
		next(w, r.WithContext(ctx))
	}
}

// guardAs is guard for a route that is not a command, and so has no row to give its role.
func (s *Server) guardAs(role commands.Role, next http.HandlerFunc) http.HandlerFunc {
	return s.guard(func(w http.ResponseWriter, r *http.Request) {
		if err := request.CallerOf(r.Context()).CheckRole(role, r.Pattern); err != nil {
			s.fail(w, r, err)
			return
		}
		next(w, r)
	})
}
