package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
)

// keyFetcher asks a peer address for the plane's keys, over one connection for as long as that lasts. A refused handshake gives 0.
func keyFetcher(t *testing.T, address string, authority, cert, key []byte) func() int {
	config := &tls.Config{ServerName: "keelson-peer", RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	if cert != nil {
		pair := must.Get(tls.X509KeyPair(cert, key))
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	transport := &http.Transport{TLSClientConfig: config}
	t.Cleanup(transport.CloseIdleConnections)
	return func() int {
		resp, err := transport.RoundTrip(must.Get(http.NewRequest(http.MethodGet, "https://"+address+"/keelson/v1/plane/keys", strings.NewReader("{}"))))
		if err != nil {
			return 0
		}
		must.Get(io.Copy(io.Discard, resp.Body))
		must.Do(resp.Body.Close())
		return resp.StatusCode
	}
}

func TestThePeerPortGivesKeysOnlyForAValidInvitation(t *testing.T) {
	t.Parallel()
	dir, address, file := t.TempDir(), must.FreeAddresses(t, 1)[0], filepath.Join(t.TempDir(), "invitation")
	p := background(t, "up", "--data-dir", dir, "--listen", anyPort, "--peer-address", address)
	awaitText(t, p.log, "is ready")
	wantOutput(t, true, "--join", "member", "invite", file, "--data-dir", dir)
	var in struct{ Authority, Certificate, Key string }
	must.Do(json.Unmarshal(must.Get(os.ReadFile(file)), &in))
	admin := issued(t, dir, "ann", "--group", "system:masters")

	began := time.Now()
	for range 100 {
		conn := must.Get(net.Dial("tcp", address))
		must.Do(conn.(*net.TCPConn).CloseWrite())
		_, _ = io.Copy(io.Discard, conn) // The plane has logged when it closes.
		must.Do(conn.Close())
	}
	if lines := strings.Count(p.log(), "handshake error"); lines == 0 || lines > 11+int(time.Since(began).Seconds()) {
		t.Errorf("%d lines tell of refused connections", lines)
	}
	for who, pair := range map[string][2][]byte{"a stranger": {}, "the cluster's administrator": {admin.CertData, admin.KeyData}} {
		if code := keyFetcher(t, address, []byte(in.Authority), pair[0], pair[1])(); code != 0 {
			t.Errorf("%s got %d", who, code)
		}
	}
	invited := keyFetcher(t, address, []byte(in.Authority), []byte(in.Certificate), []byte(in.Key))
	for _, stage := range []string{"begin", "switch", "finish"} {
		if code := invited(); code != http.StatusOK {
			t.Errorf("before %s, the invitation got %d", stage, code)
		}
		wantOutput(t, true, "", "rotate", stage, "--data-dir", dir)
	}
	if invited() == http.StatusOK {
		t.Error("a connection from before the rotation got the new keys")
	}
}
