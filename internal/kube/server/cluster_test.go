package server_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/store"
)

// A cluster is a server whose only network is the test's mocks, each at a made-up address.
type cluster struct {
	*testing.T
	authority *pki.Authority
	admin     *rest.Config
	client    *http.Client
	mocks     sync.Map // made-up address → the one on loopback
}

func startCluster(t *testing.T, configure func(*cluster, *server.Config)) *cluster {
	c := &cluster{T: t, authority: must.Get(pki.NewAuthority(must.Get(pki.NewKey())))}
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	member := must.Get(store.Start(store.Config{Dir: t.TempDir(), Logger: logger}))
	t.Cleanup(func() { _ = member.Close() })
	if err := member.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	pool := c.authority.Pool()
	cfg := server.Config{
		Backend: storage.NewLocal(member), Listener: must.Get(net.Listen("tcp", "127.0.0.1:0")), Certificate: c.authority.Serving("127.0.0.1"),
		Dial: c.dial, Logger: logger,
		Auth: auth.Config{
			ClientCAs:       func() *x509.CertPool { return pool },
			ServiceAccounts: token.Config{Issuers: []string{"https://issuer.example"}, SigningKey: must.Get(pki.NewKey())},
		},
	}
	configure(c, &cfg)
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Run(ctx, cfg, func() { close(ready) }); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-ended
	})
	select {
	case <-ready:
	case <-ended:
		t.FailNow()
	}
	admin := must.Get(c.authority.IssueClient("admin", "system:masters"))
	c.admin = &rest.Config{
		Host: "https://" + cfg.Listener.Addr().String(), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.CertPEM(), CertData: admin.Cert, KeyData: admin.Key},
	}
	c.client = must.Get(rest.HTTPClientFor(c.admin))
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

func (c *cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	mock, found := c.mocks.Load(address)
	if !found {
		return nil, fmt.Errorf("nothing is at %s", address)
	}
	return new(net.Dialer).DialContext(ctx, network, mock.(string))
}

// mock serves at a made-up address: over TLS if it has a name to show.
func (c *cluster) mock(address, name string, handler http.Handler) *httptest.Server {
	mock := httptest.NewUnstartedServer(handler)
	mock.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	if name == "" {
		mock.Start()
	} else {
		mock.TLS = &tls.Config{
			Certificates: []tls.Certificate{*must.Get(c.authority.Serving(name)(nil))},
			ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: c.authority.Pool(),
		}
		mock.StartTLS()
	}
	c.Cleanup(func() {
		_ = mock.Listener.Close()
		mock.CloseClientConnections() // The server, which stops later, may still be watching.
		mock.Close()
	})
	c.mocks.Store(address, mock.Listener.Addr().String())
	return mock
}

// echo answers with what it was asked, and by whom.
func echo(w http.ResponseWriter, req *http.Request) {
	peer := ""
	if req.TLS != nil && len(req.TLS.PeerCertificates) > 0 {
		peer = req.TLS.PeerCertificates[0].Subject.CommonName
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = fmt.Fprintf(w, "%s %s peer=%s user=%s groups=%s secret=%s", req.Method, req.URL.RequestURI(), peer, req.Header.Get("X-Remote-User"),
		req.Header.Values("X-Remote-Group"), req.Header.Get("Authorization")+req.Header.Get("Impersonate-User"))
}

// try sends "METHOD PATH [BODY]", and matches "CODE BODY" against want. Each header is "Name: value".
func (c *cluster) try(request, want string, headers ...string) error {
	method, path, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(path, " ")
	req := must.Get(http.NewRequestWithContext(c.Context(), method, c.admin.Host+path, strings.NewReader(body)))
	if req.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	answer, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	if got := fmt.Sprintf("%d %s", answer.StatusCode, must.Get(io.ReadAll(answer.Body))); !regexp.MustCompile(want).MatchString(got) {
		return fmt.Errorf("%s %s\n got %.1500s\nwant %s", method, path, got, want)
	}
	return nil
}

func (c *cluster) want(request, want string, headers ...string) {
	c.Helper()
	if err := c.try(request, want, headers...); err != nil {
		c.Error(err)
	}
}

func (c *cluster) await(request, want string, headers ...string) {
	c.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := c.try(request, want, headers...)
		if err == nil {
			_ = c.try(request, want, headers...) // A read can see a write before the routes follow it. The next one waits for them.
			return
		}
		if time.Since(start) > patience {
			c.Fatal(err)
		}
	}
}

// patience is long because a loaded machine mustn't fail a test.
const patience = time.Minute
