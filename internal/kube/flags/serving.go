package flags

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/kube/server"
)

func serving(t *topic) configure {
	address := t.IP("bind-address", net.IPv4zero, "address to listen on; 0.0.0.0 and :: stand for all")
	port := t.Uint16("secure-port", 6443, "port to listen on")
	sharePort := t.Bool("permit-port-sharing", false, "let several servers listen on the port (SO_REUSEPORT)")
	timeout := t.Duration("request-timeout", time.Minute, "how long a request other than a stream may take")
	t.check("secure-port", func() error {
		if *port == 0 {
			return errors.New("give a port from 1 to 65535")
		}
		return nil
	})
	t.check("request-timeout", notNegative(timeout))
	t.ignore("SO_REUSEADDR is always set", boolean, "permit-address-sharing")
	t.ignore("nothing is answered until the server has started, and then it is live", duration, "livez-grace-period", "storage-initialization-timeout")
	t.ignore("not built", number, "goaway-chance", "min-request-timeout", "http2-max-streams-per-connection", "max-connection-bytes-per-sec")
	t.refuseUnless("false", "not built", boolean, "disable-http2-serving")
	t.refuse("not built", text, "cors-allowed-origins", "strict-transport-security-directives")

	return func(ctx context.Context, cfg *server.Config) error {
		var listen net.ListenConfig
		if *sharePort {
			listen.Control = reusePort
		}
		listener, err := listen.Listen(ctx, "tcp", net.JoinHostPort(address.String(), strconv.Itoa(int(*port))))
		if err != nil {
			return fmt.Errorf("%w: check --bind-address and --secure-port", err)
		}
		t.onStop(func() { _ = listener.Close() }) // The server has closed it, if it got as far as serving.
		cfg.Listener, cfg.Builtin.SecurePort, cfg.RequestTimeout = listener, int(*port), *timeout
		return nil
	}
}

func reusePort(_, _ string, conn syscall.RawConn) error {
	var refusal error
	err := conn.Control(func(fd uintptr) { refusal = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, refusal)
}

func notNegative[T ~int | ~int64](value *T) func() error {
	return func() error {
		if *value < 0 {
			return errors.New("it can't be negative")
		}
		return nil
	}
}
