// Package api serves a node over HTTP. It is a thin skin: it authenticates,
// decodes and encodes, and leaves every decision to package node.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"harness-node/internal/api/console"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// Server is the HTTP API of one node.
type Server struct {
	node      *node.Node
	tokenHash [sha256.Size]byte
	log       *slog.Logger
	mux       *http.ServeMux
	http      *http.Server
	document  func() (*document, error)
	bulky     chan struct{}
	// closing ends when Shutdown starts, and takes streams and long polls with it.
	closing    context.Context
	endStreams context.CancelFunc
}

// New returns the API of n, for callers that hold token. An empty token lets nobody in.
func New(n *node.Node, token string, log *slog.Logger) *Server {
	s := &Server{node: n, tokenHash: sha256.Sum256([]byte(token)), log: log, mux: http.NewServeMux(), bulky: make(chan struct{}, maxBulky)}
	s.closing, s.endStreams = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}

	routes := s.routes()
	s.document = sync.OnceValues(func() (*document, error) { return describe(routes, n.Version()) })
	methods := map[string][]string{}
	for _, rt := range routes {
		s.mux.Handle(rt.method+" "+rt.path, s.handler(rt))
		methods[rt.path] = append(methods[rt.path], rt.method)
	}
	for path, allowed := range methods {
		s.mux.Handle(path, s.guard(wrongMethod(strings.Join(allowed, ", "))))
	}
	s.serveOperators()
	files := console.Handler(s.guard(noRoute))
	s.mux.Handle("GET /{$}", files)
	s.mux.Handle("GET "+console.Prefix, files)
	s.mux.Handle("/", s.guard(noRoute))
	return s
}

// Serve answers requests on listener until Shutdown, after which it returns nil.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown ends streams and long polls, and gives other requests until ctx ends.
func (s *Server) Shutdown(ctx context.Context) error {
	s.endStreams()
	if s.http.Shutdown(ctx) != nil {
		return s.http.Close()
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The mux would redirect such a path, and so turn an empty ID or ".." into another command.
	if strings.Contains(r.URL.Path, "//") || strings.Contains(r.URL.Path, "/.") {
		s.guard(noRoute)(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) handler(rt route) http.HandlerFunc {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if rt.request.schema != nil {
			body := &turnstile{ReadCloser: r.Body, w: w, request: r, slots: s.bulky}
			defer body.leave()
			r.Body = body
		}
		err := rt.checkQuery(r)
		if err == nil {
			err = rt.serve(w, r)
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
	if rt.public {
		return serve
	}
	return s.guard(serve)
}

// guard lets through the requests that carry the token.
func (s *Server) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Comparing hashes hides the token's length as well.
		hash := sha256.Sum256([]byte(token))
		if token == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(hash[:], s.tokenHash[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, `the token is missing or wrong: send "Authorization: Bearer" with the node's HARNESS_RUN_TOKEN`)
			return
		}
		next(w, r)
	}
}

// untilShutdown returns the request's context, which also ends when Shutdown starts.
func (s *Server) untilShutdown(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(r.Context())
	stop := context.AfterFunc(s.closing, func() { cancel(request.ErrStopping) })
	return ctx, func() { stop(); cancel(nil) }
}
