//go:build !linux || race

package nonblock

import "net"

// Wrap changes nothing here. The race detector learns from the ordinary calls that a read follows the write that it reads.
func Wrap(c net.Conn, err error) (net.Conn, error) { return c, err }
