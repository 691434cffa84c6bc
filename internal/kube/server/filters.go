package server

import (
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

// lastWords is how long a request that has timed out may take to say so.
const lastWords = 5 * time.Second

// withFilters puts in front of h what every request must pass. A request meets them from the last to the first.
func (s *server) withFilters(h http.Handler) http.Handler {
	if s.cfg.Intercept != nil {
		h = s.cfg.Intercept(h)
	}
	h = s.withAccess(withTurns(h))
	h = filters.WithWarningRecorder(h)
	h = withEnding(h, s.drain, s.cfg.RequestTimeout)
	h = filters.WithCacheControl(h)
	h = s.monitor.Wrap(h, longRunning)
	h = filters.WithRequestInfo(h, &request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	})
	h = withRecovery(h, s.cfg.Logger)
	return filters.WithAuditInit(h)
}

// longRunning reports whether a request is a stream, which has no deadline.
func longRunning(info *request.RequestInfo) bool {
	if !info.IsResourceRequest {
		return strings.HasPrefix(info.Path, "/debug/pprof/")
	}
	switch info.Subresource {
	case "attach", "exec", "log", "portforward", "proxy":
		return true
	}
	return info.Verb == "watch" || info.Verb == "proxy"
}

// withEnding ends a stream when the server shuts down, and any other request at its deadline.
func withEnding(next http.Handler, shutdown *drain, limit time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, _ := request.RequestInfoFrom(req.Context()); longRunning(info) {
			ctx, cancel := context.WithCancel(req.Context())
			defer cancel()
			defer shutdown.atStreamEnd(cancel)()
			next.ServeHTTP(w, req.WithContext(ctx))
			return
		}
		timeout, err := timeoutOf(req, limit)
		if err != nil {
			rest.WriteError(w, req, err)
			return
		}
		if req.Method != http.MethodGet {
			growStack(0)
		}
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(req.Context(), deadline)
		defer cancel()
		defer cutOffAt(deadline, w, req)()
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

// growStack gives the goroutine the stack that a write needs. Copying it now, while it is shallow, costs a tenth of doubling it as it fills.
//
//go:noinline
func growStack(at int) byte {
	var room [20 << 10]byte
	return room[at]
}

// timeoutOf lets a client shorten the limit, but not lengthen it.
func timeoutOf(req *http.Request, limit time.Duration) (time.Duration, error) {
	text := req.URL.Query().Get("timeout")
	if text == "" {
		return limit, nil
	}
	asked, err := time.ParseDuration(text)
	if err != nil {
		return 0, apierrors.NewBadRequest("invalid timeout specified in the request URL - " + err.Error())
	}
	if asked <= 0 {
		return limit, nil
	}
	return min(asked, limit), nil
}

// cutOffAt frees a handler from a client that sends or reads too slowly, which a context can't.
// Setting the deadlines up front would cost every HTTP/2 request two trips to its connection's goroutine.
func cutOffAt(deadline time.Time, w http.ResponseWriter, req *http.Request) (stop func()) {
	// These calls fail only if the connection is gone already.
	multiplexed := req.ProtoMajor > 1
	if !multiplexed && req.Body != http.NoBody {
		// net/http lifts this at the body's end. Set any later, it would cancel the connection's further requests.
		_ = http.NewResponseController(w).SetReadDeadline(deadline)
	}
	done := make(chan struct{})
	timer := time.AfterFunc(time.Until(deadline), func() {
		defer close(done)
		control := http.NewResponseController(w)
		if multiplexed {
			_ = control.SetReadDeadline(deadline)
		}
		_ = control.SetWriteDeadline(deadline.Add(lastWords))
	})
	return func() {
		if !timer.Stop() {
			<-done // w may not be used once the handler has returned.
		}
	}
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
