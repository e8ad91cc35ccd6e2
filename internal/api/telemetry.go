package api

import (
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"harness-node/internal/node/commands"
)

// serveTelemetry adds the routes that speak other tools' formats, and so stand outside the OpenAPI document.
func (s *Server) serveTelemetry() {
	s.mux.Handle("GET /metrics", s.guardAs(commands.Viewer, promhttp.HandlerFor(s.node.Metrics(), promhttp.HandlerOpts{}).ServeHTTP))
	s.mux.Handle("GET /debug/pprof/", s.guardAs(commands.Admin, pprof.Index))
	s.mux.Handle("GET /debug/pprof/profile", s.guardAs(commands.Admin, pprof.Profile))
	s.mux.Handle("GET /debug/pprof/trace", s.guardAs(commands.Admin, pprof.Trace))
}
