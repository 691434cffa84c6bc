package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxGathered bounds what waits for one connection. The write that reaches it waits for the peer.
	maxGathered  = 64 << 10
	closingGrace = 10 * time.Millisecond
)

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// A gatheringConn sends from a goroutine of its own, which runs once those that are ready have had their turn.
// So the four writes in which net/http gives one answer, and the events of all the watches on a connection,
// share a system call, and no timer delays any of them. BenchmarkTricks/gathering in compat/bench shows what that saves.
type gatheringConn struct {
	net.Conn
	// on is set once the connection speaks HTTP/2, which never counts on a write just before Close.
	on atomic.Bool

	mu      sync.Mutex
	pending *[]byte
	failure error
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	if !c.on.Load() {
		return c.Conn.Write(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return 0, c.failure
	}
	if c.pending == nil {
		c.pending = gatherBuffers.Get().(*[]byte)
		go func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.send()
		}()
	}
	if *c.pending = append(*c.pending, p...); len(*c.pending) >= maxGathered {
		c.send()
	}
	return len(p), c.failure
}

func (c *gatheringConn) send() {
	if c.pending == nil {
		return
	}
	_, c.failure = c.Conn.Write(*c.pending)
	*c.pending = (*c.pending)[:0]
	gatherBuffers.Put(c.pending)
	c.pending = nil
}

// Close gives what waits, such as TLS's farewell, a moment to leave. It doesn't wait for a write that is stuck.
func (c *gatheringConn) Close() error {
	if c.mu.TryLock() {
		if c.pending != nil && c.SetWriteDeadline(time.Now().Add(closingGrace)) == nil {
			c.send()
		}
		c.mu.Unlock()
	}
	return c.Conn.Close()
}

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

// gatherForHTTP2 is a server's ConnState. A connection is active only after its handshake.
func gatherForHTTP2(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok && state == http.StateActive {
		if below, ok := secure.NetConn().(*gatheringConn); ok && !below.on.Load() {
			below.on.Store(secure.ConnectionState().NegotiatedProtocol == "h2")
		}
	}
}
