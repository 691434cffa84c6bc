package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	konnectivity "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/pkg/client"
)

// maxAnswerBytes bounds the headers with which a proxy answers CONNECT.
const maxAnswerBytes = 64 << 10

func (p *proxy) openHTTP(ctx context.Context, target string) (net.Conn, error) {
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	early, err := askToConnect(conn, target)
	if !keep() || err != nil {
		_ = conn.Close() // It has failed already.
		return nil, cmp.Or(err, ctx.Err())
	}
	return httpTunnel{conn, io.MultiReader(bytes.NewReader(early), conn)}, nil
}

// askToConnect returns the target's first bytes, if they came along with the proxy's answer.
func askToConnect(conn net.Conn, target string) (early []byte, err error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxAnswerBytes))
	answer, err := http.ReadResponse(reader, request) //nolint:bodyclose // What follows is the tunnel.
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %.100q", answer.Status)
	}
	return reader.Peek(reader.Buffered())
}

type httpTunnel struct {
	net.Conn
	incoming io.Reader
}

func (t httpTunnel) Read(p []byte) (int, error) { return t.incoming.Read(p) }

func (p *proxy) openGRPC(ctx context.Context, target string) (net.Conn, error) {
	// The tunnel outlasts ctx, which bounds only its opening.
	life, end := context.WithCancel(context.Background())
	keep := context.AfterFunc(ctx, end)
	tunnel, err := konnectivity.CreateSingleUseGrpcTunnelWithContext(ctx, life, "passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()), // connect does the handshake.
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return p.connect(ctx) }))
	var conn net.Conn
	if err == nil {
		conn, err = tunnel.DialContext(ctx, "tcp", target)
	}
	if !keep() || err != nil {
		end()
		return nil, cmp.Or(err, ctx.Err())
	}
	return grpcTunnel{conn, tunnelAddress(target), end}, nil
}

// A grpcTunnel has the addresses that Konnectivity's connections lack.
// The store's client takes a call without a peer's address for one that was never sent, and would send a write twice.
type grpcTunnel struct {
	net.Conn
	target tunnelAddress
	end    context.CancelFunc
}

func (t grpcTunnel) LocalAddr() net.Addr  { return tunnelAddress("egress") }
func (t grpcTunnel) RemoteAddr() net.Addr { return t.target }

func (t grpcTunnel) Close() error {
	defer t.end()
	return t.Conn.Close()
}

type tunnelAddress string

func (tunnelAddress) Network() string  { return "tcp" }
func (a tunnelAddress) String() string { return string(a) }
