package must

import (
	"net"
	"testing"
)

// FreeAddresses returns n different loopback addresses, as host:port, on which nothing listens.
// A connection holds each port until the test ends. A server can still listen there, again and again,
// but the kernel gives the port to no other test that asks for a free one.
func FreeAddresses(t testing.TB, n int) []string {
	addresses := make([]string, n)
	for i := range addresses {
		listener := Get(net.Listen("tcp", "127.0.0.1:0"))
		addresses[i] = listener.Addr().String()
		dialed := Get(net.Dial("tcp", addresses[i]))
		accepted := Get(listener.Accept())
		Do(listener.Close())
		t.Cleanup(func() { _, _ = dialed.Close(), accepted.Close() })
	}
	return addresses
}
