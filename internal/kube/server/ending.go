package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

// An ending ends a stream when the server shuts down, and any other request at its deadline. Either way it frees the request's seat.
type ending struct {
	shutdown *drain
	limit    time.Duration
	// upgrades reports whether a request becomes a stream if it succeeds.
	upgrades func(*http.Request) bool
	logger   *slog.Logger
}

func (e ending) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, seat := flowcontrol.WithSeat(req.Context())
		defer seat.Leave()
		if info, _ := request.RequestInfoFrom(ctx); longRunning(info) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer e.shutdown.atStreamEnd(cancel)()
			defer time.AfterFunc(e.limit, seat.Leave).Stop() // A client may never read a watch's initial events.
			next.ServeHTTP(w, req.WithContext(ctx))
			return
		}
		timeout, err := timeoutOf(req, e.limit)
		if err != nil {
			rest.WriteError(w, req, err)
			return
		}
		timed := &timedWriter{under: w, req: req, seat: seat, deadline: time.Now().Add(timeout), logger: e.logger}
		if e.upgrades(req) { // The deadline holds only until the connection is taken over, which a context's can't.
			ctx, timed.cancelUpgrade = context.WithCancel(ctx)
			defer timed.cancelUpgrade()
			defer e.shutdown.atStreamEnd(timed.cancelUpgrade)()
		} else {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, timed.deadline)
			defer cancel()
		}
		timed.start()
		defer timed.finish()
		next.ServeHTTP(timed, req.WithContext(ctx))
	})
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
