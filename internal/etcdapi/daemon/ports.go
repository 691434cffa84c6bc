package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/keelson/keelson/internal/connlimit"
	"github.com/keelson/keelson/internal/nonblock"
)

const (
	// greetingTimeout is how long a connection may take to show what it speaks.
	greetingTimeout = 30 * time.Second
	acceptPause     = 100 * time.Millisecond
	handshakeRecord = 0x16 // The first byte of TLS.
)

// ports are the bound sockets, and an inlet for each server that their connections go to.
type ports struct {
	grpc, http, metrics, peers *inlet
	clientTLS, peerTLS         *reloader

	forClients, forPeers []net.Listener
	logger               *slog.Logger
	complaints           *rate.Limiter
	life                 context.Context
	stop                 context.CancelFunc
}

// port is one address. As in etcd, it may take connections both with and without TLS.
type port struct {
	side          string // "client" or "peer".
	plain, secure bool
	tls           *reloader
	limit         *connlimit.Limit
	grpc, http    *inlet // Either may be nil.
}

type address struct{ network, name string }

func addressOf(u url.URL) address {
	if u.Scheme == "unix" || u.Scheme == "unixs" {
		return address{"unix", u.Host + u.Path}
	}
	return address{"tcp", u.Host}
}

func isSecure(u url.URL) bool { return u.Scheme == "https" || u.Scheme == "unixs" }

func listen(c *config, logger *slog.Logger) (_ *ports, err error) {
	p := &ports{grpc: newInlet(), http: newInlet(), metrics: newInlet(), peers: newInlet(), logger: logger, complaints: rate.NewLimiter(1, 10)}
	p.life, p.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	p.clientTLS = &reloader{tlsFiles: c.clientTLS, protocol: c.protocol, logger: logger}
	p.peerTLS = &reloader{tlsFiles: c.peerTLS, protocol: c.protocol, discoveredIn: &c.discoveredIn, logger: logger}
	if err := p.clientTLS.start(c, "client", slices.Concat(c.listenClient, c.listenHTTP, c.advertiseClient)); err != nil {
		return nil, err
	}
	if err := p.peerTLS.start(c, "peer", slices.Concat(c.listenPeer, c.advertisePeer)); err != nil {
		return nil, err
	}
	limits := connlimit.OfProcess(logger)
	mixed := port{side: "client", tls: p.clientTLS, limit: limits.Clients, grpc: p.grpc, http: p.http}
	if len(c.listenHTTP) > 0 {
		mixed.http = nil
	}
	return p, cmp.Or(
		p.bind(c, "listen-peer-urls", c.listenPeer, port{side: "peer", tls: p.peerTLS, limit: limits.Peers, http: p.peers}, &p.forPeers),
		p.bind(c, "listen-client-urls", c.listenClient, mixed, &p.forClients),
		p.bind(c, "listen-client-http-urls", c.listenHTTP, port{side: "client", tls: p.clientTLS, limit: limits.Clients, http: p.http}, &p.forClients),
		p.bind(c, "listen-metrics-urls", c.listenMetrics, port{side: "client", tls: p.clientTLS, limit: limits.Probes, http: p.metrics}, &p.forClients),
	)
}

// start reads the files for the first time. Self-signed ones are made where etcd makes them.
func (r *reloader) start(c *config, side string, urls types.URLs) error {
	if r.auto && r.cert == "" {
		var hosts []string
		for _, u := range urls {
			hosts = append(hosts, u.Host)
		}
		made, err := transport.SelfCert(zap.NewNop(), filepath.Join(c.member.Dir, "fixtures", side), hosts, uint(c.selfSignedYears), x509.ExtKeyUsageClientAuth)
		if err != nil {
			return fmt.Errorf("make a self-signed %s certificate: %w", side, err)
		}
		r.cert, r.key, r.selfSigned = made.CertFile, made.KeyFile, true
	}
	if _, err := r.load(); err != nil {
		return fmt.Errorf("%s TLS: %w", side, err)
	}
	return nil
}

func (p *ports) bind(c *config, flag string, urls types.URLs, template port, bound *[]net.Listener) error {
	byAddress := map[address]port{}
	for _, u := range urls {
		at, known := byAddress[addressOf(u)]
		if !known {
			at = template
		}
		at.secure, at.plain = at.secure || isSecure(u), at.plain || !isSecure(u)
		byAddress[addressOf(u)] = at
	}
	for address, at := range byAddress {
		l, err := c.listenAt(address)
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		l = at.limit.Listener(nonblock.Listener(l))
		*bound = append(*bound, l)
		go p.accept(l, at)
	}
	return nil
}

func (c *config) listenAt(a address) (net.Listener, error) {
	if a.network == "unix" {
		return transport.NewUnixListener(a.name)
	}
	return transport.NewListenerWithOpts(a.name, "http", transport.WithSocketOpts(&c.sockets))
}

func (p *ports) accept(l net.Listener, at port) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Most likely there are too many open files, for now.
			p.complain("could not accept a connection", l.Addr(), err)
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			if err := at.greet(p.life, conn); err != nil {
				_ = conn.Close()
				p.complain("rejected connection on "+at.side+" endpoint", conn.RemoteAddr(), err)
			}
		}()
	}
}

func (p *ports) complain(message string, addr net.Addr, err error) {
	silent := errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || p.life.Err() != nil // A port probe, or the end.
	if !silent && p.complaints.Allow() {
		p.logger.Warn(message, "address", fmt.Sprint(addr), "error", err)
	}
}

// greet makes the TLS handshake, if any, and hands the connection to the server whose protocol it speaks.
func (at port) greet(life context.Context, raw net.Conn) error {
	ctx, cancel := context.WithTimeout(life, greetingTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := peek(raw)
	if err != nil {
		return err
	}
	var served net.Conn = conn
	if conn.ahead[0] == handshakeRecord && at.secure {
		secure := tls.Server(conn, at.tls.serving(ctx, raw.RemoteAddr(), at.protocols()))
		if conn, err = peek(secure); err != nil {
			return err
		}
		served = securedConn{conn, secure}
	} else if !at.plain {
		return errors.New("the port takes only TLS")
	}
	to := at.http
	if at.grpc != nil && (at.http == nil || conn.speaksHTTP2()) {
		to = at.grpc
	}
	if !keep() {
		return ctx.Err()
	}
	return to.hand(ctx, served)
}

// protocols puts HTTP/1.1 first. gRPC clients offer only HTTP/2, and so are the only ones to get it.
func (at port) protocols() (names []string) {
	if at.http != nil {
		names = append(names, "http/1.1")
	}
	if at.grpc != nil {
		names = append(names, "h2")
	}
	return names
}

func (p *ports) refuseClients() { closeAll(append(p.forClients, p.grpc)) }

func (p *ports) close() {
	p.stop()
	closeAll(slices.Concat(p.forClients, p.forPeers))
}

func closeAll(listeners []net.Listener) {
	for _, l := range listeners {
		_ = l.Close() // It may be closed already.
	}
}
