package telemetry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.40.0"
	"go.opentelemetry.io/otel/trace"

	"harness-node/events"
	"harness-node/providers"
)

const (
	serviceName = "harness-node"
	// flushWithin keeps a collector that is down from holding up the node's exit.
	flushWithin = 2 * time.Second
)

// tracer records spans under the OpenTelemetry conventions for generative AI.
type tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
}

// LogTracingErrors sends OpenTelemetry's errors to log. It changes that library's
// settings for the whole process, so only the owner of the process calls it.
func LogTracingErrors(log *slog.Logger) {
	otel.SetLogger(logr.Discard()) // it would print a malformed header, key and all
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing failed", "error", err) }))
}

// startTracer returns nil unless the environment asks for traces.
func startTracer(ctx context.Context, id events.NodeID, version string) (*tracer, error) {
	if wanted, err := tracesWanted(); !wanted {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(semconv.ServiceName(serviceName), semconv.ServiceVersion(version), semconv.ServiceInstanceID(string(id))),
		resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &tracer{provider, provider.Tracer(serviceName, trace.WithSchemaURL(semconv.SchemaURL))}, nil
}

func tracesWanted() (bool, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return false, nil
	}
	for _, variable := range []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"} {
		endpoint := strings.TrimSpace(os.Getenv(variable))
		if endpoint == "" {
			continue
		}
		// Given a bad URL, the exporter would send to a default of its own.
		if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return false, fmt.Errorf("$%s: must be like http://HOST:4318", variable)
		}
		return true, nil
	}
	return false, nil
}

func (t *tracer) close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// modelCall records a call that has just ended. An empty class means that it succeeded.
func (t *tracer) modelCall(start time.Time, req *providers.Request, reply providers.Reply, class providers.Class) {
	provider, model, _ := strings.Cut(req.Model, "/")
	model = printable(model)
	span := t.begin(req.SessionID, "chat "+model, trace.SpanKindClient, start,
		semconv.GenAIOperationNameChat,
		semconv.GenAIProviderNameKey.String(conventionalName(provider)),
		semconv.GenAIRequestModel(model),
		semconv.GenAIRequestMaxTokens(req.MaxOutput),
		semconv.GenAIUsageInputTokens(reply.Usage.Prompt()),
		semconv.GenAIUsageCacheReadInputTokens(reply.Usage.CacheRead),
		semconv.GenAIUsageCacheCreationInputTokens(reply.Usage.CacheWrite),
		semconv.GenAIUsageOutputTokens(reply.Usage.Output),
		attribute.String("harness.purpose", string(req.Purpose)),
		attribute.Float64("harness.cost_usd", reply.Usage.CostUSD))
	defer span.End()
	if class != "" {
		fail(span, string(class))
	} else {
		span.SetAttributes(semconv.GenAIResponseFinishReasons(string(reply.Stop)))
	}
}

// toolCall records a call that has just ended.
func (t *tracer) toolCall(start time.Time, sessionID string, call events.ToolCall, failed bool) {
	tool := printable(call.Name)
	span := t.begin(sessionID, "execute_tool "+tool, trace.SpanKindInternal, start,
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(tool), semconv.GenAIToolCallID(call.ID))
	defer span.End()
	if failed {
		fail(span, "tool_error")
	}
}

// begin starts a span in the session's trace, whose ID every node derives alike. It is
// a hash because samplers take it for random, which parts of a session's ID are not.
func (t *tracer) begin(sessionID, name string, kind trace.SpanKind, start time.Time, attributes ...attribute.KeyValue) trace.Span {
	hash := sha256.Sum256([]byte(sessionID))
	session := trace.SpanContext{}.WithTraceID(trace.TraceID(hash[:]))
	_, span := t.spans.Start(trace.ContextWithSpanContext(context.Background(), session), name,
		trace.WithSpanKind(kind), trace.WithTimestamp(start),
		trace.WithAttributes(semconv.GenAIConversationID(sessionID)), trace.WithAttributes(attributes...))
	return span
}

// fail leaves out the error's text, which may quote a prompt.
func fail(span trace.Span, errorType string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, "")
}

func conventionalName(provider string) string {
	if provider == "gemini" {
		return semconv.GenAIProviderNameGCPGemini.Value.AsString()
	}
	return provider
}
