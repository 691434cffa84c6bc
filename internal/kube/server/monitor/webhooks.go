package monitor

import (
	"context"

	oteltrace "go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/keelson/keelson/internal/trace"
)

// The library's webhook plugins tell which webhook they call only to OpenTelemetry, through the
// span in the request's context. This span is there to hear it, and turns each call into a step.
var webhookSpans = listeningSpan{}

type listeningSpan struct {
	noop.Span
	end func()
}

func (listeningSpan) TracerProvider() oteltrace.TracerProvider { return listeningProvider{} }

func (s listeningSpan) End(...oteltrace.SpanEndOption) {
	if s.end != nil {
		s.end()
	}
}

type listeningProvider struct{ noop.TracerProvider }

func (listeningProvider) Tracer(string, ...oteltrace.TracerOption) oteltrace.Tracer {
	return listeningTracer{}
}

type listeningTracer struct{ noop.Tracer }

func (listeningTracer) Start(ctx context.Context, _ string, options ...oteltrace.SpanStartOption) (context.Context, oteltrace.Span) {
	config := oteltrace.NewSpanStartConfig(options...)
	for _, a := range config.Attributes() {
		if a.Key == "webhook" {
			return ctx, listeningSpan{end: trace.Call(ctx, trace.Admission, a.Value.AsString())}
		}
	}
	return ctx, webhookSpans
}
