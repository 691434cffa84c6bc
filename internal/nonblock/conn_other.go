//go:build !linux || race

package nonblock

import (
	"context"
	"net"
	"time"
)

// Wrap changes nothing here. The race detector learns from the ordinary calls that a read follows the write that it reads.
func Wrap(c net.Conn, err error) (net.Conn, error) { return c, err }

// DialForGRPC returns a bare socket, which gRPC sets up by itself.
func DialForGRPC(ctx context.Context, network, address string, _ time.Duration) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}
