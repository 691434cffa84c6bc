package nonblock

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
)

func connect(t *testing.T, wrap func(net.Conn, error) (net.Conn, error)) (ours net.Conn, theirs *net.TCPConn) {
	l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { must.Do(l.Close()) }()
	theirs = must.Get(net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr)))
	ours = must.Get(wrap(l.Accept()))
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

func TestMoreThanTheBuffersHoldArrivesWhole(t *testing.T) {
	ours, theirs := connect(t, Wrap)
	sent := make([]byte, 32<<20)
	must.Get(rand.NewChaCha8([32]byte{}).Read(sent))
	go func() {
		must.Get(io.Copy(theirs, theirs))
		must.Do(theirs.CloseWrite())
	}()
	go func() {
		must.Get(ours.Write(sent))
		must.Do(ours.(interface{ CloseWrite() error }).CloseWrite())
	}()
	if got := must.Get(io.ReadAll(ours)); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came back, which aren't the %d that were sent", len(got), len(sent))
	}
}

func TestOutcomesAreThoseOfAPlainConnection(t *testing.T) {
	soon := func() time.Time { return time.Now().Add(10 * time.Millisecond) }
	reset := func(c *net.TCPConn) { must.Do(errors.Join(c.SetLinger(0), c.Close())) }
	read := func(c net.Conn) (int, error) { return c.Read(make([]byte, 1)) }
	flood := func(c net.Conn) (int, error) {
		n, err := c.Write(make([]byte, 64<<20))
		return min(n, 1), err
	}
	for name, try := range map[string]func(net.Conn, *net.TCPConn) (int, error){
		"nothing to read into": func(ours net.Conn, _ *net.TCPConn) (int, error) { return ours.Read(nil) },
		"nothing to write":     func(ours net.Conn, _ *net.TCPConn) (int, error) { return ours.Write(nil) },
		"the end":              func(ours net.Conn, theirs *net.TCPConn) (int, error) { must.Do(theirs.Close()); return read(ours) },
		"a reset":              func(ours net.Conn, theirs *net.TCPConn) (int, error) { reset(theirs); return read(ours) },
		"a read's deadline":    func(ours net.Conn, _ *net.TCPConn) (int, error) { must.Do(ours.SetDeadline(soon())); return read(ours) },
		"a write's deadline": func(ours net.Conn, theirs *net.TCPConn) (int, error) {
			go func() { must.Get(read(theirs)); must.Do(ours.SetDeadline(soon())) }()
			return flood(ours)
		},
		"a write after a reset": func(ours net.Conn, theirs *net.TCPConn) (int, error) {
			reset(theirs)
			_, _ = read(ours)
			return flood(ours)
		},
		"closing during a read": func(ours net.Conn, _ *net.TCPConn) (int, error) {
			time.AfterFunc(time.Until(soon()), func() { must.Do(ours.Close()) })
			return read(ours)
		},
	} {
		outcome := func(wrap func(net.Conn, error) (net.Conn, error)) string {
			ours, theirs := connect(t, wrap)
			n, err := try(ours, theirs)
			return strings.Replace(fmt.Sprintf("%d %T %[2]v", n, err), fmt.Sprintf("%s->%s", ours.LocalAddr(), ours.RemoteAddr()), "", 1)
		}
		if got, want := outcome(Wrap), outcome(func(c net.Conn, err error) (net.Conn, error) { return c, err }); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}
