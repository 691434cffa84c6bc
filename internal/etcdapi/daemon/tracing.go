package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/keelson/keelson/internal/trace"
)

const (
	million = 1_000_000
	// lastSpans is how long a shutdown waits for the collector.
	lastSpans = 500 * time.Millisecond
)

type tracingConfig struct {
	enabled                    bool
	address, service, instance string
	perMillion                 int
}

// open returns no tracer unless tracing is on. It doesn't wait for the collector, and spans that find no room in the queue are dropped.
func (c tracingConfig) open(ctx context.Context, logger *slog.Logger) (tracer oteltrace.Tracer, stop func(), err error) {
	if !c.enabled {
		return nil, func() {}, nil
	}
	exporter, err := otlptracegrpc.New(ctx, otlptracegrpc.WithInsecure(), otlptracegrpc.WithEndpoint(c.address))
	if err != nil {
		return nil, nil, fmt.Errorf("--distributed-tracing-address: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("spans were lost", "collector", c.address, "error", err) }))
	identity := []attribute.KeyValue{attribute.String("service.name", c.service)}
	if c.instance != "" {
		identity = append(identity, attribute.String("service.instance.id", c.instance))
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(resource.NewSchemaless(identity...)),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(float64(c.perMillion)/million))))
	return provider.Tracer(trace.Scope), func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastSpans)
		defer cancel()
		_ = provider.Shutdown(ctx) // Spans that a collector doesn't take in time are no reason to fail.
	}, nil
}
