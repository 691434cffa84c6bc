package flags

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/tracing"
	tracingapi "k8s.io/component-base/tracing/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/trace"
)

// lastSpans is how long a shutdown waits for the collector.
const lastSpans = 500 * time.Millisecond

func observability(t *topic) configure {
	profiling := t.Bool("profiling", true, "serve profiles under /debug/pprof, to those who are authorized")
	contention := t.Bool("contention-profiling", false, "with --profiling, also record where goroutines block")
	tracingFile := t.String("tracing-config-file", "", "`file` with a TracingConfiguration, to send each sampled request's steps to OpenTelemetry")
	slow := t.Duration("slow-request-threshold", trace.DefaultThreshold, "log the steps of each request that takes this long; only Keelson has this flag")
	t.check("slow-request-threshold", func() error { return unless(*slow > 0, "it must be above zero") })
	t.needs("--profiling", func() bool { return *profiling || !*contention }, "contention-profiling")
	t.ignore("profiles are served only on the secure port", text, "debug-socket-path")
	t.ignore("the metrics are few, and none is hidden", text, "allow-metric-labels", "allow-metric-labels-manifest", "disabled-metrics", "show-hidden-metrics-for-version")
	t.refuseUnless("false", "Keelson doesn't serve the machine's /var/log", boolean, "enable-logs-handler")

	return func(ctx context.Context, cfg *server.Config) error {
		cfg.Insight.SlowAfter, cfg.Insight.NoProfiles = *slow, !*profiling
		if *profiling && *contention {
			runtime.SetBlockProfileRate(1)
		}
		if *tracingFile == "" {
			return nil
		}
		provider, err := newTracerProvider(ctx, *tracingFile, cfg)
		if err != nil {
			return inFlag("tracing-config-file", err)
		}
		cfg.Insight.Exporter = provider
		t.onStop(func() {
			ctx, cancel := context.WithTimeout(context.Background(), lastSpans)
			defer cancel()
			_ = provider.Shutdown(ctx) // Spans that a collector doesn't take in time are no reason to fail.
		})
		return nil
	}
}

// LoadTracing reads the file of --tracing-config-file.
func LoadTracing(path string, warn configfile.Warn) (*tracingapi.TracingConfiguration, error) {
	return configfile.Load(path, func(content []byte) (*tracingapi.TracingConfiguration, error) {
		text, err := configfile.JSON(content, warn)
		if errors.Is(err, configfile.ErrEmpty) { // kube-apiserver takes it for the defaults.
			return &tracingapi.TracingConfiguration{}, nil
		} else if err != nil {
			return nil, err
		}
		var file struct {
			metav1.TypeMeta
			tracingapi.TracingConfiguration
		}
		if err := yaml.UnmarshalStrict(text, &file); err != nil {
			return nil, err
		}
		if file.Kind != "TracingConfiguration" {
			return nil, fmt.Errorf("kind is %q, not TracingConfiguration", file.Kind)
		}
		return &file.TracingConfiguration, tracingapi.ValidateTracingConfiguration(&file.TracingConfiguration, nil, nil).ToAggregate()
	})
}

func newTracerProvider(ctx context.Context, path string, cfg *server.Config) (tracing.TracerProvider, error) {
	file, err := LoadTracing(path, configfile.WarnOf(path, cfg.Logger))
	if err != nil {
		return nil, err
	}
	var options []otlptracegrpc.Option
	if dial := cfg.Egress.ControlPlane; dial != nil {
		options = append(options, otlptracegrpc.WithDialOption(grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dial(ctx, "tcp", address)
		})))
	}
	return tracing.NewProvider(ctx, file, options, []resource.Option{resource.WithAttributes(attribute.String("service.name", "apiserver"))})
}
