// Package monitor watches the API server's requests: it counts them under kube-apiserver's metric names, and traces the slow ones.
//   - What a client sends never makes a new series, unless it names something that is served.
package monitor

import (
	"bufio"
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	oteltrace "go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/trace"
)

// Config says how requests are watched.
type Config struct {
	// SlowAfter is the duration from which a request is logged. Default: trace.DefaultThreshold.
	SlowAfter time.Duration
	// Exporter, if set, gets the steps of the requests that it samples, as spans.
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
		m.exporter = config.Exporter.Tracer(trace.Scope)
	}
	return m
}

// Close logs what is still owed.
func (m *Monitor) Close() { m.slow.Close() }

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
		series.inflight.Inc()
		defer func() {
			code := cmp.Or(answer.code, http.StatusOK)
			series.inflight.Dec()
			if code == http.StatusSwitchingProtocols { // It has become a stream.
				series.count(code)
				t.EndSpan(attribute.Int("http.response.status_code", code), false)
				return
			}
			series.observe(code, answer.bytes, time.Since(t.Began()), t.Waited())
			m.metrics.observeCertificate(req.TLS, code)
			t.EndSpan(attribute.Int("http.response.status_code", code), code >= http.StatusInternalServerError)
			if info.Path == health.Path { // It waits for a store that is down, and would push the real slow requests off its own list.
				return
			}
			m.slow.End(t, func() trace.Request {
				return trace.Request{Client: req.RemoteAddr + " " + req.UserAgent(), Verb: info.Verb, Object: info.Path, Result: strconv.Itoa(code)}
			})
		}()
		next.ServeHTTP(answer, req.WithContext(t))
	})
}

// Authenticated ends a request's first step. Who is nil for a stranger.
func (m *Monitor) Authenticated(req *http.Request, who user.Info) {
	t := trace.From(req.Context())
	if t == nil {
		return
	}
	if who != nil {
		trace.SetUser(t, who.GetName())
	}
	if m.exporter != nil {
		m.startSpan(t, req, who)
	}
	trace.EndStep(t, trace.Authentication)
}

func (m *Monitor) startSpan(t *trace.Trace, req *http.Request, who user.Info) {
	info, _ := request.RequestInfoFrom(t)
	r, caller := m.routeOf(req, info), trace.Caller(req.Header.Get(trace.ParentKey))
	options := []oteltrace.SpanStartOption{oteltrace.WithAttributes(
		attribute.String("http.request.method", req.Method), attribute.String("url.path", req.URL.Path), attribute.String("user_agent.original", req.UserAgent()))}
	// As with kube-apiserver, only two groups can make the server sample a request. Others' spans are linked.
	if who == nil || !slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup) && !slices.Contains(who.GetGroups(), user.MonitoringGroup) {
		options = append(options, oteltrace.WithNewRoot(), oteltrace.WithLinks(oteltrace.LinkFromContext(caller)))
	}
	t.StartSpan(caller, m.exporter, r.verb+" "+path.Join(r.resource, r.subresource), options...)
}

// A recorder notes an answer's code and size.
type recorder struct {
	http.ResponseWriter
	code, bytes int
}

func (r *recorder) Write(p []byte) (int, error) {
	n, err := r.ResponseWriter.Write(p)
	r.bytes += n
	return n, err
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
