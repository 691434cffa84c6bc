package server

import (
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/memory"
)

// withFilters puts in front of h what every request must pass. A request meets them from the last to the first.
func (s *server) withFilters(h http.Handler) http.Handler {
	if s.cfg.Intercept != nil {
		h = s.cfg.Intercept(h)
	}
	h = s.withAccess(withShedding(withTurns(h), memory.Now, s.cfg.Logger))
	h = filters.WithWarningRecorder(h)
	h = ending{s.drain, s.cfg.RequestTimeout, s.aggregator.Upgrades, s.cfg.Logger}.wrap(h)
	h = filters.WithCacheControl(h)
	h = s.monitor.Wrap(h, longRunning)
	h = filters.WithRequestInfo(h, &request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	})
	h = withRecovery(h, s.cfg.Logger)
	return withGrownStack(withEndableStream(filters.WithAuditInit(h)))
}

// longRunning reports whether a request is a stream, which has no deadline.
func longRunning(info *request.RequestInfo) bool {
	if !info.IsResourceRequest {
		return strings.HasPrefix(info.Path, "/debug/pprof/") || info.Path == SnapshotPath
	}
	switch info.Subresource {
	case "attach", "exec", "log", "portforward", "proxy":
		return true
	}
	return info.Verb == "watch" || info.Verb == "proxy"
}

// withRecovery logs a panic and aborts that one response, so that no client takes half an answer for a whole one.
func withRecovery(next http.Handler, logger *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if cause != http.ErrAbortHandler {
				logger.Error("a request panicked", "method", req.Method, "path", req.URL.Path,
					"auditID", audit.GetAuditIDTruncated(req.Context()), "panic", cause, "stack", string(debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}()
		next.ServeHTTP(w, req)
	})
}
