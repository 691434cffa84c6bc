package server

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

const (
	// lingerTime is how long a shutdown waits for clients to hang up once they have their answers.
	lingerTime = 500 * time.Millisecond
	// streamPace is the time between the ends of two streams, if the grace period allows it.
	streamPace = 5 * time.Millisecond
	// drainPoll spares every request the cost of signalling its end.
	drainPoll         = 5 * time.Millisecond
	retryAfterSeconds = 5
)

// Shutdown says how a server stops. With the zero value, requests under way get half a second.
type Shutdown struct {
	// Delay is how long the server goes on as usual while it reports that it isn't ready.
	Delay time.Duration
	// Timeout is how long requests under way may take after that.
	Timeout time.Duration
	// StreamGrace spreads the ends of watches over a time, so that their clients don't all return at once.
	StreamGrace time.Duration
	// RetryAfter keeps the listener open until the requests are done, and tells new ones to try again.
	RetryAfter bool
}

// A drain takes a server through its shutdown.
type drain struct {
	Shutdown
	announced, refusing atomic.Bool
	underWay            atomic.Int64
	// streams ends when watches and other streams should.
	streams    context.Context
	endStreams context.CancelFunc
}

func newDrain(cfg Shutdown) *drain {
	d := &drain{Shutdown: cfg}
	d.streams, d.endStreams = context.WithCancel(context.Background())
	return d
}

// admit counts the requests under way.
func (d *drain) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if d.refusing.Load() && !isProbe(req.URL.Path) {
			w.Header().Set("Connection", "close")
			rest.WriteError(w, req, apierrors.NewTooManyRequests("The apiserver is shutting down, please try again later.", retryAfterSeconds))
			return
		}
		d.underWay.Add(1)
		defer d.underWay.Add(-1)
		next.ServeHTTP(w, req)
	})
}

func isProbe(path string) bool {
	return strings.HasPrefix(path, "/readyz") || strings.HasPrefix(path, "/livez") || strings.HasPrefix(path, "/healthz")
}

// atStreamEnd calls end when it is one stream's turn to end, unless stop comes first.
func (d *drain) atStreamEnd(end func()) (stop func() bool) {
	return context.AfterFunc(d.streams, func() {
		spread := min(d.StreamGrace, time.Duration(d.underWay.Load())*streamPace)
		time.AfterFunc(rand.N(spread+1), end)
	})
}

// run stops a server, calling withdraw first. Clients retry what is cut off, so running out of time is no failure.
func (d *drain) run(httpServer *http.Server, withdraw func()) {
	d.announced.Store(true)
	delay := time.After(d.Delay)
	withdraw()
	<-delay

	ctx, cancel := context.WithTimeout(context.Background(), max(d.Timeout, d.StreamGrace)+lingerTime)
	defer cancel()
	d.refusing.Store(d.RetryAfter)
	d.endStreams()
	if d.RetryAfter {
		d.awaitAnswers(ctx)
	}
	go func() {
		d.awaitAnswers(ctx)
		time.AfterFunc(lingerTime, cancel)
	}()
	_ = httpServer.Shutdown(ctx)
}

func (d *drain) awaitAnswers(ctx context.Context) {
	for d.underWay.Load() > 0 && ctx.Err() == nil {
		time.Sleep(drainPoll)
	}
}
