package api

import (
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serveTelemetry adds the routes that speak other tools' formats, and so stand outside the OpenAPI document.
func (s *Server) serveTelemetry() {
	s.mux.Handle("GET /metrics", s.guard(promhttp.HandlerFor(s.node.Metrics(), promhttp.HandlerOpts{}).ServeHTTP))
	s.mux.Handle("GET /debug/pprof/", s.guard(pprof.Index))
	s.mux.Handle("GET /debug/pprof/profile", s.guard(pprof.Profile))
	s.mux.Handle("GET /debug/pprof/trace", s.guard(pprof.Trace))
}
