package daemon

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// inlet is a net.Listener whose connections have been accepted elsewhere.
type inlet struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newInlet() *inlet { return &inlet{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (i *inlet) hand(ctx context.Context, conn net.Conn) error {
	select {
	case i.conns <- conn:
		return nil
	case <-i.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i *inlet) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

func (i *inlet) Close() error {
	i.once.Do(func() { close(i.closed) })
	return nil
}

func (*inlet) Addr() net.Addr { return &net.TCPAddr{} }

// http2Start is how HTTP/2 begins, and no method of HTTP/1 does.
const http2Start = "PRI "

// peekedConn is a connection whose first bytes have been looked at, and are still to be read.
type peekedConn struct {
	net.Conn
	ahead []byte
}

func peek(conn net.Conn) (*peekedConn, error) {
	ahead := make([]byte, len(http2Start))
	_, err := io.ReadFull(conn, ahead)
	return &peekedConn{conn, ahead}, err
}

func (c *peekedConn) speaksHTTP2() bool { return string(c.ahead) == http2Start }

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

// securedConn lets the servers see the certificates through a peekedConn.
type securedConn struct {
	*peekedConn
	tls *tls.Conn
}

func (c securedConn) ConnectionState() tls.ConnectionState { return c.tls.ConnectionState() }
