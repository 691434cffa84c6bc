// Package nonblock reads and writes sockets without telling Go's scheduler of the system calls.
//
// The runtime takes every system call for one that may block. So the first call after a pause wakes its monitor thread,
// which then looks every 20 µs whether to hand the processor to another thread, and does so for a call that is merely slow.
// For a server that gets a request now and then, that is about a seventh of its CPU time. But the runtime's sockets never
// block: it waits for them in its poller, and so does this package. BenchmarkTricks/sockets in compat/bench shows the saving.
//
// While the monitor sleeps, it doesn't interrupt a goroutine that runs for long. The next timer, garbage
// collection or access to a file wakes it.
package nonblock

import "net"

// Listener returns l with each of its connections wrapped.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return Wrap(l.Listener.Accept()) }
