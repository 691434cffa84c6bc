//go:build !race

package nonblock

import (
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/must"
)

func TestDialForGRPCLimitsTheWaitForAcknowledgement(t *testing.T) {
	l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { must.Do(l.Close()) }()
	c := must.Get(DialForGRPC(t.Context(), "tcp", l.Addr().String(), 7*time.Second))
	defer func() { must.Do(c.Close()) }()
	must.Do(c.(*conn).raw.Control(func(fd uintptr) {
		if ms := must.Get(unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)); ms != 7000 {
			t.Errorf("the socket waits for %d ms, want 7000", ms)
		}
	}))
}

func TestDialForGRPCConnectsThoughTheKernelRefusesTheLimit(t *testing.T) {
	l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { must.Do(l.Close()) }()
	c, err := DialForGRPC(t.Context(), "tcp", l.Addr().String(), -time.Second)
	if err != nil {
		t.Fatal(err)
	}
	must.Do(c.Close())
}
