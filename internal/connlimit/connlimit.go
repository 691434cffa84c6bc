// Package connlimit keeps connections from using up the file descriptors that a store needs. A member that
// can't open the next file of its log has to stop, so a client that leaks connections would end the service for all.
//   - Past its limit a listener doesn't accept, so a new connection waits in the kernel's queue until another has closed.
//   - Clients, peers and probes have a limit each, so that none crowds the others out.
package connlimit

import (
	"log/slog"
	"math"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// maxForFiles is enough for a store of more than 100 GiB, which has a file open for every 4 MiB or so.
const maxForFiles = 32 << 10

// Limits are the shares of one process's descriptors.
type Limits struct{ Clients, Peers, Probes *Limit }

// OfProcess divides the descriptors that this process may have.
func OfProcess(logger *slog.Logger) Limits {
	open := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &open) // It fails only for a resource that doesn't exist.
	return Of(int(min(open.Cur, math.MaxInt32)), logger)
}

// Of divides a number of descriptors. What it doesn't give out is for files, and for the connections that the process makes.
func Of(descriptors int, logger *slog.Logger) Limits {
	files, peers, probes := min(descriptors*3/8, maxForFiles), descriptors/8, descriptors/64
	limit := func(of string, n int) *Limit {
		return &Limit{of: of, slots: make(chan struct{}, max(n, 1)), logger: logger, warning: rate.Sometimes{Interval: time.Minute}}
	}
	return Limits{limit("clients", descriptors-files-peers-probes), limit("peers", peers), limit("probes", probes)}
}

// A Limit bounds the open connections of any number of listeners together.
type Limit struct {
	of      string
	slots   chan struct{}
	logger  *slog.Logger
	warning rate.Sometimes
}

// Listener returns l under the limit.
func (limit *Limit) Listener(l net.Listener) net.Listener {
	return &listener{Listener: l, limit: limit, closed: make(chan struct{})}
}

type listener struct {
	net.Listener
	limit   *Limit
	closed  chan struct{}
	closing sync.Once
}

// Accept takes the connection before its slot, so that an idle listener holds no slot that another could use.
func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	limit := l.limit
	if len(limit.slots) == cap(limit.slots) {
		limit.warning.Do(func() {
			limit.logger.Warn("too many connections: new ones wait until others close. Find who leaks them, or raise the limit on open files",
				"of", limit.of, "limit", cap(limit.slots))
		})
	}
	select {
	case limit.slots <- struct{}{}:
		return &conn{Conn: c, release: sync.OnceFunc(func() { <-limit.slots })}, nil
	case <-l.closed:
		_ = c.Close() // Nothing was written to it.
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

type conn struct {
	net.Conn
	release func()
}

func (c *conn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets an HTTP server end its answer in good order while a request's body is still arriving.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
