//go:build !race

package nonblock

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Wrap takes what a dial or an accept returned. It leaves anything but a bare socket as it is.
func Wrap(c net.Conn, err error) (net.Conn, error) {
	s, ok := c.(socket)
	if !ok || err != nil {
		return c, err
	}
	raw, err := s.SyscallConn()
	return &conn{s, raw}, err
}

// DialForGRPC returns a wrapped connection, which fails if what it has sent goes unacknowledged for a time.
// gRPC would set that from its keepalive timeout, but only on a bare socket.
func DialForGRPC(ctx context.Context, network, address string, keepaliveTimeout time.Duration) (net.Conn, error) {
	var dialer net.Dialer
	if network == "tcp" {
		dialer.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) {
				// As in gRPC, a kernel that lacks the option leaves it to the pings.
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(keepaliveTimeout.Milliseconds()))
			})
		}
	}
	return Wrap(dialer.DialContext(ctx, network, address))
}

type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

type conn struct {
	socket
	raw syscall.RawConn
}

// call makes one read or write, and starts it again if a signal interrupts it.
func call(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			return int(n), 0
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// A transfer is how far a read or a write has come.
type transfer struct {
	n     int
	errno syscall.Errno
}

func (c *conn) Read(p []byte) (int, error) {
	var t transfer
	err := c.raw.Read(func(fd uintptr) (done bool) {
		t.n, t.errno = call(syscall.SYS_READ, fd, p)
		return t.errno != syscall.EAGAIN
	})
	if err = c.failure("read", err, t.errno); err == nil && t.n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return t.n, err
}

func (c *conn) Write(p []byte) (int, error) {
	var t transfer
	err := c.raw.Write(func(fd uintptr) (done bool) {
		for t.errno = 0; t.n < len(p) && t.errno == 0; {
			var n int
			n, t.errno = call(syscall.SYS_WRITE, fd, p[t.n:])
			t.n += n
		}
		return t.errno != syscall.EAGAIN
	})
	return t.n, c.failure("write", err, t.errno)
}

// failure words an error of the poller or of the call as package net does, since its callers look inside.
func (c *conn) failure(op string, err error, errno syscall.Errno) error {
	if waiting, ok := errors.AsType[*net.OpError](err); ok {
		waiting.Op = op
	} else if err == nil && errno != 0 {
		return &net.OpError{Op: op, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
	}
	return err
}
