package flags

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/nonblock"
)

// maxGoawayChance is kube-apiserver's limit: more would keep clients busy connecting.
const maxGoawayChance = 0.02

func serving(t *topic) configure {
	address := t.IP("bind-address", net.IPv4zero, "address to listen on; 0.0.0.0 and :: stand for all")
	port := t.Uint16("secure-port", 6443, "port to listen on")
	sharePort := t.Bool("permit-port-sharing", false, "let several servers listen on the port (SO_REUSEPORT)")
	timeout := t.Duration("request-timeout", time.Minute, "how long a request other than a stream may take")
	watchSeconds := t.Int("min-request-timeout", 1800, "a watch that names no timeout lasts between this many seconds and twice as many")
	origins := t.StringSlice("cors-allowed-origins", nil, "regular expressions for the web pages that may read answers")
	directives := t.StringSlice("strict-transport-security-directives", nil, "parts of the Strict-Transport-Security header")
	var settings server.HTTP
	t.BoolVar(&settings.NoHTTP2, "disable-http2-serving", false, "serve only HTTP/1.1")
	t.IntVar(&settings.MaxStreams, "http2-max-streams-per-connection", 0, "requests that one connection may have under way; 0 stands for 1000")
	t.Float64Var(&settings.GoawayChance, "goaway-chance", 0, "share of HTTP/2 requests, up to 0.02, after which the client must connect anew")
	t.check("secure-port", func() error { return unless(*port != 0, "give a port from 1 to 65535") })
	t.check("request-timeout", notNegative(timeout))
	t.check("min-request-timeout", notNegative(watchSeconds))
	t.check("goaway-chance", func() error {
		return unless(settings.GoawayChance >= 0 && settings.GoawayChance <= maxGoawayChance, "give a share from 0 to 0.02")
	})
	t.check("cors-allowed-origins", func() error {
		_, err := compileOrigins(*origins)
		return err
	})
	t.check("strict-transport-security-directives", func() error {
		return unless(!slices.ContainsFunc(*directives, func(d string) bool {
			return d != "includeSubDomains" && d != "preload" && !strings.HasPrefix(d, "max-age=")
		}), "the directives are max-age=SECONDS, includeSubDomains and preload")
	})
	t.needs("HTTP/2, which is disabled", func() bool { return !settings.NoHTTP2 }, "http2-max-streams-per-connection", "goaway-chance")
	t.ignore("SO_REUSEADDR is always set", boolean, "permit-address-sharing")
	t.ignore("nothing is answered until the server has started, and then it is live", duration, "livez-grace-period", "storage-initialization-timeout")

	if !t.standalone {
		t.Lookup("bind-address").DefValue = "127.0.0.1"
		t.check("permit-port-sharing", func() error { return unless(!*sharePort, "a second plane on the port would have other data") })
	}
	bind := func(ctx context.Context, cfg *server.Config) error {
		var listen net.ListenConfig
		if *sharePort {
			listen.Control = reusePort
		}
		listener, err := listen.Listen(ctx, "tcp", net.JoinHostPort(address.String(), strconv.Itoa(int(*port))))
		if err != nil {
			return fmt.Errorf("%w: check --bind-address and --secure-port", err)
		}
		t.onStop(func() { _ = listener.Close() }) // The server has closed it, if it got as far as serving.
		cfg.Listener, cfg.Builtin.SecurePort = nonblock.Listener(listener), int(*port)
		return nil
	}

	return func(ctx context.Context, cfg *server.Config) (err error) {
		if t.standalone { // keelson up has its listener already.
			if err := bind(ctx, cfg); err != nil {
				return err
			}
		}
		cfg.RequestTimeout, cfg.MinWatchTime = *timeout, time.Duration(*watchSeconds)*time.Second
		settings.MaxStreams = max(settings.MaxStreams, 0)
		settings.StrictTransport = strings.Join(*directives, "; ")
		settings.AllowedOrigins, err = compileOrigins(*origins)
		cfg.HTTP = settings
		return err
	}
}

// compileOrigins wants both ends of the host pinned, or example.com would let in example.com.evil.net.
func compileOrigins(patterns []string) (origins []*regexp.Regexp, err error) {
	for _, pattern := range patterns {
		origin, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		if !strings.Contains(pattern, "//") && !strings.Contains(pattern, "^") || !strings.ContainsAny(pattern, ":$") {
			return nil, fmt.Errorf("%q must pin the start and the end of the host, as //example\\.com(:|$) does", pattern)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

func reusePort(_, _ string, conn syscall.RawConn) error {
	var refusal error
	err := conn.Control(func(fd uintptr) { refusal = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, refusal)
}
