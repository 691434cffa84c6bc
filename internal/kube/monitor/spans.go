package monitor

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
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
			began, name := time.Now(), trace.Webhook+a.Value.AsString()
			return ctx, listeningSpan{end: func() { trace.Mark(ctx, trace.Admission, trace.Step{Name: name, Took: time.Since(began)}) }}
		}
	}
	return ctx, webhookSpans
}

// export sends a finished request as one span, with its steps laid end to end below it.
func (m *Monitor) export(t *trace.Trace, req *http.Request, r route, code int) {
	if m.exporter == nil {
		return
	}
	at := t.Began()
	// A link and not a parent, so that no client can make the server sample its requests.
	caller := oteltrace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(req.Header)))
	ctx, whole := m.exporter.Start(context.Background(), r.verb+" "+r.resource+r.subresource,
		oteltrace.WithSpanKind(oteltrace.SpanKindServer), oteltrace.WithTimestamp(at), oteltrace.WithLinks(caller),
		oteltrace.WithAttributes(attribute.String("url.path", req.URL.Path), attribute.Int("http.response.status_code", code)))
	defer whole.End()
	if !whole.IsRecording() {
		return
	}
	for _, step := range t.Steps() {
		_, span := m.exporter.Start(ctx, step.Name, oteltrace.WithTimestamp(at))
		at = at.Add(step.Took)
		span.End(oteltrace.WithTimestamp(at))
	}
}
