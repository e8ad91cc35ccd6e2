// Package api serves a node over HTTP. It authenticates a request, reads it for one
// of the rows in package commands, and writes the reply. It decides nothing itself.
package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"harness-node/internal/api/console"
	"harness-node/internal/node"
	"harness-node/internal/node/commands"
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
	// largeBodies has a token for each large body that is in memory.
	largeBodies chan struct{}
	// closing ends when Shutdown starts, and takes streams and long polls with it.
	closing    context.Context
	endStreams context.CancelFunc
}

// New returns the API of n, for callers that hold a named token or token, the node's own, which may be empty for none.
func New(n *node.Node, token string, log *slog.Logger) *Server {
	s := &Server{node: n, tokenHash: sha256.Sum256([]byte(token)), log: log, mux: http.NewServeMux(), largeBodies: make(chan struct{}, maxLargeBodies)}
	s.closing, s.endStreams = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}

	methods := map[string][]string{}
	for _, c := range withOpenAPI(commands.Table(n), n.Version()) {
		s.mux.Handle(c.Route.Method+" "+c.Route.Path, s.handler(&c))
		methods[c.Route.Path] = append(methods[c.Route.Path], c.Route.Method)
	}
	for path, allowed := range methods {
		s.mux.Handle(path, s.guard(wrongMethod(strings.Join(allowed, ", "))))
	}
	s.serveTelemetry()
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

func (s *Server) handler(c *commands.Command) http.HandlerFunc {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if err := s.run(w, r, c); err != nil {
			s.fail(w, r, err)
		}
	}
	if c.Role == commands.Anyone {
		return serve
	}
	return s.guard(serve)
}

// run takes one request through its command. It returns an error only if it has written nothing.
func (s *Server) run(w http.ResponseWriter, r *http.Request, c *commands.Command) error {
	if c.Request.Body.MediaType == commands.JSONType {
		body := &limitedBody{ReadCloser: r.Body, w: w, request: r, slots: s.largeBodies}
		defer body.release()
		r.Body = body
	}
	ctx := r.Context()
	if c.Span == commands.Watching {
		var cancel context.CancelFunc
		ctx, cancel = s.untilShutdown(r)
		defer cancel()
	}
	reply, err := c.Run(ctx, func(into any) error { return readRequest(r, c, into) })
	if err != nil {
		return err
	}
	return s.writeReply(ctx, w, r, c, reply)
}

// untilShutdown returns the request's context, which also ends when Shutdown starts.
func (s *Server) untilShutdown(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(r.Context())
	stop := context.AfterFunc(s.closing, func() { cancel(request.ErrStopping) })
	return ctx, func() { stop(); cancel(nil) }
}
