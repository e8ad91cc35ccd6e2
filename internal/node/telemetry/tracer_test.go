package telemetry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"harness-node/internal/util/must"
)

// receiver takes OTLP over HTTP.
type receiver struct {
	t     *testing.T
	mu    sync.Mutex
	spans []*trace.Span
}

func receive(t *testing.T) *receiver {
	r := &receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	return r
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, req *http.Request) {
	var export otlp.ExportTraceServiceRequest
	body := must.Get(io.ReadAll(req.Body))
	if err := proto.Unmarshal(body, &export); err != nil || req.URL.Path != "/v1/traces" {
		r.t.Errorf("%s: %v", req.URL, err)
	}
	if strings.Contains(string(body), private) {
		r.t.Errorf("something private was exported: %v", &export)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.ResourceSpans {
		wantAll(r.t, resource.Resource.String(), "harness-node", "v1.2.3")
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
}

func (r *receiver) received() []*trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spans
}

// attributes returns the values that a span has for keys, with spaces between them.
func attributes(span *trace.Span, keys ...string) string {
	var values []string
	for _, key := range keys {
		for _, a := range span.Attributes {
			if value := a.Value.GetStringValue(); a.Key == key && value != "" {
				values = append(values, value)
			} else if a.Key == key {
				values = append(values, fmt.Sprint(a.Value.GetIntValue()))
			}
		}
	}
	return strings.Join(values, " ")
}

func TestASessionsCallsArriveAsOneTrace(t *testing.T) {
	collector := receive(t)
	l := newLab(t)
	achieved, paused := l.work()
	l.stop()

	got, traces := map[string][]string{}, map[string]bool{}
	for _, span := range collector.received() {
		session := attributes(span, "gen_ai.conversation.id")
		got[session] = append(got[session], span.Name+": "+attributes(span,
			"gen_ai.provider.name", "harness.purpose", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.tool.name", "error.type"))
		traces[string(span.TraceId)] = true
	}
	want := map[string][]string{
		achieved: {
			"chat worker: test work 1100 10",
			"execute_tool write_file: write_file",
			"execute_tool read_file: read_file tool_error",
			"chat worker: test work 1100 10",
			"chat worker: test evaluation 1100 10",
		},
		paused: {"chat worker: test work 0 0 permanent"},
	}
	if diff := cmp.Diff(want, got); diff != "" || len(traces) != len(want) {
		t.Errorf("got %d traces, and spans that differ by:\n%s", len(traces), diff)
	}
}

func TestTracingCanBeOffThoughAnEndpointIsSet(t *testing.T) {
	for _, c := range []struct{ variable, value, logged string }{
		{"OTEL_SDK_DISABLED", "true", ""},
		{"OTEL_TRACES_EXPORTER", "none", ""},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "no scheme", "$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: must be like"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			collector := receive(t)
			t.Setenv(c.variable, c.value)
			l := newLab(t)
			l.work()
			wantAll(t, l.stop(), c.logged)
			if spans := collector.received(); len(spans) > 0 {
				t.Errorf("got %v", spans)
			}
		})
	}
}
