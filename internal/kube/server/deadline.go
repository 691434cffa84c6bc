package server

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
)

const (
	// handlerGrace is how long after its deadline a handler may take to begin an answer of its own, which can say more.
	handlerGrace = 500 * time.Millisecond
	// writeGrace is how long after its deadline an answer may still be on its way.
	writeGrace = 5 * time.Second

	timeoutStatus = `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",` +
		`"message":"Timeout: request did not complete within the allotted timeout","reason":"Timeout","details":{},"code":504}` + "\n"
)

// A timedWriter holds a request to its deadline, whatever its handler is doing.
//
// kube-apiserver runs each handler in a second goroutine, so that the first can answer. Here a request costs only a timer,
// which in the rare case that it fires goes through three steps:
//
//  1. At the deadline it interrupts a read or write that waits for the client. The context, which ends too, interrupts all other waits.
//  2. After handlerGrace it frees the seat. If the handler has not begun an answer, the timer gives one, and the handler's is discarded.
//  3. After writeGrace it cuts off whatever is still open.
//
// The two goroutines must not share a map, so the handler has headers of its own until it begins to answer.
type timedWriter struct {
	under    http.ResponseWriter
	req      *http.Request
	seat     *flowcontrol.Seat
	deadline time.Time
	logger   *slog.Logger
	// cancelUpgrade is set for a request whose context has no deadline.
	cancelUpgrade context.CancelFunc
	header        http.Header

	mu    sync.Mutex
	timer *time.Timer
	// begun says that the handler answers, and overtaken that the timer did. Only the handler sets begun.
	begun, overtaken bool
	// finished says that under may no longer be used.
	finished bool
}

func (t *timedWriter) start() {
	if t.req.ProtoMajor == 1 && t.req.Body != http.NoBody {
		// net/http lifts this at the body's end. Set any later, it would cancel the connection's further requests.
		_ = http.NewResponseController(t.under).SetReadDeadline(t.deadline)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.after(0, (*timedWriter).interrupt)
}

// after plans the next step for a time past the deadline. It needs mu, and so does each step.
func (t *timedWriter) after(delay time.Duration, step func(*timedWriter)) {
	t.timer = time.AfterFunc(time.Until(t.deadline)+delay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.finished {
			step(t)
		}
	})
}

// interrupt sets the deadlines only now: up front, they would cost every HTTP/2 request two trips to its connection's goroutine.
// Here and below, the calls fail only if the connection is gone already.
func (t *timedWriter) interrupt() {
	control := http.NewResponseController(t.under)
	if t.req.ProtoMajor > 1 {
		_ = control.SetReadDeadline(t.deadline)
	}
	_ = control.SetWriteDeadline(t.deadline.Add(writeGrace)) // In HTTP/2 this is step 3, since it resets the stream.
	if t.cancelUpgrade != nil {
		t.cancelUpgrade()
	}
	t.after(handlerGrace, (*timedWriter).overtake)
}

func (t *timedWriter) overtake() {
	t.seat.Leave()
	if t.req.ProtoMajor == 1 {
		t.after(writeGrace, (*timedWriter).hangUp)
	}
	if t.begun {
		return
	}
	t.overtaken = true
	t.logger.Warn("a request is still being worked on past its deadline", "method", t.req.Method, "path", t.req.URL.Path, "client", t.req.RemoteAddr)
	if endWithHeaders(t.under) {
		t.under.WriteHeader(http.StatusGatewayTimeout)
	} else {
		// The length tells the client that the answer is whole. The connection is of no more use while the handler runs.
		maps.Copy(t.under.Header(), http.Header{
			"Content-Type": {"application/json"}, "Content-Length": {strconv.Itoa(len(timeoutStatus))}, "Connection": {"close"},
		})
		t.under.WriteHeader(http.StatusGatewayTimeout)
		_, _ = io.WriteString(t.under, timeoutStatus)
	}
	_ = http.NewResponseController(t.under).Flush()
}

func (t *timedWriter) hangUp() {
	if conn, ok := t.req.Context().Value(connKey{}).(net.Conn); ok {
		_ = conn.Close()
	}
}

// begin reports whether the answer is the handler's to give.
func (t *timedWriter) begin() bool {
	if t.begun {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.begun = !t.overtaken; t.begun {
		maps.Copy(t.under.Header(), t.header)
	}
	return t.begun
}

func (t *timedWriter) finish() {
	t.begin() // A handler may answer with headers alone.
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
	t.timer.Stop()
}

func (t *timedWriter) Header() http.Header {
	if t.begun {
		return t.under.Header()
	}
	if t.header == nil {
		t.header = http.Header{}
	}
	return t.header
}

func (t *timedWriter) WriteHeader(code int) {
	if t.begin() {
		t.under.WriteHeader(code)
	}
}

func (t *timedWriter) Write(p []byte) (int, error) {
	if !t.begin() {
		return 0, http.ErrHandlerTimeout
	}
	return t.under.Write(p)
}

func (t *timedWriter) Flush() { _ = t.FlushError() }

func (t *timedWriter) FlushError() error {
	if !t.begin() {
		return http.ErrHandlerTimeout
	}
	return http.NewResponseController(t.under).Flush()
}

// Hijack makes the request a stream, which has neither a deadline nor a seat.
func (t *timedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !t.begin() {
		return nil, nil, http.ErrHandlerTimeout
	}
	t.finish()
	t.seat.Leave()
	return http.NewResponseController(t.under).Hijack()
}

func (t *timedWriter) Unwrap() http.ResponseWriter { return t.under }

// connKey finds a request's connection in its context.
type connKey struct{}

// An endableStream is an HTTP/2 answer, with the very request that net/http keeps for it.
type endableStream struct {
	http.ResponseWriter
	req *http.Request
}

func (s *endableStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// withEndableStream must come before any filter copies the request, and next must begin by copying it.
func withEndableStream(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor == 2 {
			w = &endableStream{w, req}
		}
		next.ServeHTTP(w, req)
	})
}

// endWithHeaders makes an HTTP/2 answer end with its headers, and reports whether it is one. Otherwise net/http ends a stream only
// when the handler returns, and a client would wait for that. The one exception is the answer to a HEAD, so this makes it one.
// Clients take a 504 without a body for a timeout too. TestStuckHandlerIsAnsweredFor holds net/http to this.
func endWithHeaders(w http.ResponseWriter) bool {
	for {
		switch inner := w.(type) {
		case *endableStream:
			inner.req.Method = http.MethodHead
			return true
		case interface{ Unwrap() http.ResponseWriter }:
			w = inner.Unwrap()
		default:
			return false
		}
	}
}
