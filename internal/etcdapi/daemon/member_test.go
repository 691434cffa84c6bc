package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	grpccredentials "google.golang.org/grpc/credentials"

	"github.com/keelson/keelson/internal/must"
)

func failure[T any](_ T, err error) error { return err }

func wantRefusal(t *testing.T, got, want error) {
	t.Helper()
	if status.Code(got) != status.Code(want) || status.Convert(got).Message() != status.Convert(want).Message() {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// testMember runs Main in this process. It listens on Unix sockets, which no other test can take.
type testMember struct {
	t            *testing.T
	name, socket string
	flags        []string
	stop         func() error

	mu  sync.Mutex
	log strings.Builder
}

func newMember(t *testing.T, name, scheme string, flags ...string) *testMember {
	dir := must.Get(os.MkdirTemp("", "member")) // A socket's path must be short.
	t.Cleanup(func() { must.Do(os.RemoveAll(dir)) })
	m := &testMember{t: t, name: name, socket: filepath.Join(dir, "client")}
	m.flags = slices.Concat([]string{
		"--name", name, "--data-dir", filepath.Join(dir, "data"), "--unsafe-no-fsync",
		"--listen-client-urls", scheme + "://" + m.socket, "--advertise-client-urls", scheme + "://" + m.socket,
		"--listen-peer-urls", m.peerURL(), "--initial-advertise-peer-urls", m.peerURL(),
	}, flags)
	return m
}

func startMember(t *testing.T, flags ...string) *testMember {
	return newMember(t, "only", "unix", flags...).start().ready()
}

func (m *testMember) peerURL() string { return "unix://" + m.socket + "-peer" }

func (m *testMember) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(p)
}

func (m *testMember) start(flags ...string) *testMember {
	m.mu.Lock()
	m.log.Reset()
	m.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		err := Main(ctx, "etcd", slices.Concat(m.flags, flags), nil, m, m)
		_, _ = fmt.Fprintln(m, "ended:", err)
		ended <- err
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	m.stop = stop
	m.t.Cleanup(func() { must.Do(stop()) })
	return m
}

func (m *testMember) logged(text string) *testMember {
	m.t.Helper()
	eventually(m.t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if strings.Contains(m.log.String(), text) {
			return nil
		} else if strings.Contains(m.log.String(), "ended:") {
			m.t.Fatalf("no %q in:\n%s", text, &m.log)
		}
		return fmt.Errorf("no %q in:\n%s", text, &m.log)
	})
	return m
}

func (m *testMember) ready() *testMember {
	m.t.Helper()
	return m.logged(`"level":"info","msg":"ready to serve client requests"`)
}

func (m *testMember) connect() *grpc.ClientConn { return m.connectWith(insecure.NewCredentials()) }

func (m *testMember) connectWith(c grpccredentials.TransportCredentials) *grpc.ClientConn {
	conn := must.Get(grpc.NewClient("unix://"+m.socket, grpc.WithTransportCredentials(c), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20))))
	m.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// fetch makes one request on a new connection, and returns the status and the body.
func (m *testMember) fetch(secure *tls.Config, method, url, body string) (string, error) {
	transport := &http.Transport{
		TLSClientConfig: secure.Clone(), ForceAttemptHTTP2: true, DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", m.socket) },
	}
	resp, err := transport.RoundTrip(must.Get(http.NewRequest(method, url, strings.NewReader(body))))
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(text)), err
}

func (m *testMember) wantHTTP(method, url, body string, parts ...string) {
	m.t.Helper()
	got := must.Get(m.fetch(nil, method, url, body))
	for _, part := range parts {
		if !strings.Contains(got, part) {
			m.t.Errorf("%s %s: no %q in %.2000s", method, url, part, got)
		}
	}
}
