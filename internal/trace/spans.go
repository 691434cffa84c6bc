package trace

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	oteltrace "go.opentelemetry.io/otel/trace"
)

const (
	// ParentKey is the HTTP header, and the key in gRPC's metadata, that names a caller's span.
	ParentKey = "traceparent"
	// Scope names Keelson's spans to a tracer provider.
	Scope = "keelson"
	// maxSpans bounds the steps exported of one request, such as a list that writes a thousand times.
	maxSpans = 256
)

// Caller returns a context with the span that a value of ParentKey names, if it names one.
func Caller(parent string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{ParentKey: parent})
}

// Parent returns the value of ParentKey for the calls that a request makes, or nothing if it is not exported.
func Parent(ctx context.Context) string {
	t := From(ctx)
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.span == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(oteltrace.ContextWithSpan(ctx, t.span), carrier)
	return carrier[ParentKey]
}

// StartSpan exports the request and its further steps, if the tracer samples it.
func (t *Trace) StartSpan(caller context.Context, tracer oteltrace.Tracer, name string, options ...oteltrace.SpanStartOption) {
	_, span := tracer.Start(caller, name, append(options, oteltrace.WithSpanKind(oteltrace.SpanKindServer), oteltrace.WithTimestamp(t.began))...)
	if span.IsRecording() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.span = span
	}
}

// EndSpan ends what StartSpan began. Failed means that the fault is the server's.
func (t *Trace) EndSpan(result attribute.KeyValue, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.span == nil {
		return
	}
	if failed {
		t.span.SetStatus(codes.Error, "")
	}
	t.span.SetAttributes(result)
	t.span.End()
	t.span = nil
}

func (t *Trace) export(name string, from, until time.Duration) {
	if from == until || t.spans == maxSpans {
		return
	}
	t.spans++
	_, span := t.span.TracerProvider().Tracer(Scope).Start(oteltrace.ContextWithSpan(context.Background(), t.span), name, oteltrace.WithTimestamp(t.began.Add(from)))
	span.End(oteltrace.WithTimestamp(t.began.Add(until)))
}
