// Package monitor watches the API server's requests: it counts them under kube-apiserver's metric names, and traces the slow ones.
//   - What a client sends never makes a new series, unless it names something that is served.
package monitor

import (
	"bufio"
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/trace"
)

// Config says how requests are watched.
type Config struct {
	// SlowAfter is the duration from which a request is logged. Default: trace.DefaultThreshold.
	SlowAfter time.Duration
	// Exporter, if set, gets every request's steps as spans, and decides which to keep.
	Exporter oteltrace.TracerProvider
}

// A Monitor watches one server.
type Monitor struct {
	exporter oteltrace.Tracer
	slow     *trace.SlowLog
	metrics  *requestMetrics
	serves   func(resource schema.GroupVersionResource, subresource string) bool
}

// New returns the monitor of a server that has the routes for which serves is true.
func New(config Config, logger *slog.Logger, serves func(schema.GroupVersionResource, string) bool) *Monitor {
	m := &Monitor{slow: trace.NewSlowLog(logger, config.SlowAfter), metrics: newRequestMetrics(), serves: serves}
	if config.Exporter != nil {
		m.exporter = config.Exporter.Tracer("keelson")
	}
	return m
}

// Slowest returns the slowest recent requests.
func (m *Monitor) Slowest() []trace.Request { return m.slow.Slowest() }

// Wrap watches the requests that go to next. They must carry their RequestInfo. Streams are counted but not timed.
func (m *Monitor) Wrap(next http.Handler, isStream func(*request.RequestInfo) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		answer, series := &recorder{ResponseWriter: w}, m.metrics.seriesOf(m.routeOf(req, info))
		if isStream(info) {
			defer series.stream(answer)()
			next.ServeHTTP(answer, req)
			return
		}
		t := trace.Begin(oteltrace.ContextWithSpan(req.Context(), webhookSpans))
		defer func() {
			code := cmp.Or(answer.code, http.StatusOK)
			series.observe(code, time.Since(t.Began()), t.Sum(notOurDoing))
			m.metrics.observeCertificate(req.TLS, code)
			m.export(t, req, series.route, code)
			m.slow.End(t, func() trace.Request {
				return trace.Request{Client: req.RemoteAddr + " " + req.UserAgent(), Verb: info.Verb, Object: info.Path, Result: strconv.Itoa(code)}
			})
		}()
		next.ServeHTTP(answer, req.WithContext(t))
	})
}

// notOurDoing picks the steps that Kubernetes' latency objectives leave out.
func notOurDoing(step string) bool {
	return step == trace.Queueing || strings.HasPrefix(step, trace.Webhook)
}

// A recorder notes an answer's code.
type recorder struct {
	http.ResponseWriter
	code int
}

func (r *recorder) WriteHeader(code int) {
	r.code = code
	r.ResponseWriter.WriteHeader(code)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// The libraries look for these three on the writer itself.

func (r *recorder) Flush() { _ = r.FlushError() }

func (r *recorder) FlushError() error { return http.NewResponseController(r.ResponseWriter).Flush() }

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.code = http.StatusSwitchingProtocols
	return http.NewResponseController(r.ResponseWriter).Hijack()
}
