package daemon

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	grpccredentials "google.golang.org/grpc/credentials"

	"github.com/keelson/keelson/internal/must"
)

// issue makes a certificate for localhost and 127.0.0.1, or an authority if there is no issuer.
func issue(name string, serial int64, issuer *tls.Certificate) *tls.Certificate {
	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{{127, 0, 0, 1}},
		IsCA: issuer == nil, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must.Get(x509.ParseCertificate(der))}
}

// deploy writes an authority, a server's certificate and a list that revokes serial number 13.
func deploy(dir string, authority *tls.Certificate) tlsFiles {
	server := issue("server", 2, authority)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must.Do(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	revoked := &x509.RevocationList{Number: big.NewInt(1), RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(13), RevocationTime: time.Now()}}}
	return tlsFiles{
		cert: write("crt", "CERTIFICATE", server.Leaf.Raw), key: write("key", "PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(server.PrivateKey))),
		authorities: write("ca", "CERTIFICATE", authority.Leaf.Raw),
		revocations: write("crl", "X509 CRL", must.Get(x509.CreateRevocationList(rand.Reader, revoked, authority.Leaf, authority.PrivateKey.(*ecdsa.PrivateKey)))),
	}
}

func clientOf(authority, own *tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(authority.Leaf)
	if own != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return config
}

func TestClientTLS(t *testing.T) {
	t.Parallel()
	dir, old, next := t.TempDir(), issue("old", 1, nil), issue("next", 1, nil)
	f := deploy(dir, old)
	m := newMember(t, "only", "unixs", "--cert-file", f.cert, "--key-file", f.key, "--trusted-ca-file", f.authorities,
		"--client-crl-file", f.revocations, "--tls-min-version=TLS1.3").start().ready()
	want := func(what string, admitted bool, client *tls.Config) {
		t.Helper()
		_, overHTTP := m.fetch(client, "GET", "https://localhost/version", "")
		_, overGRPC := pb.NewKVClient(m.connectWith(grpccredentials.NewTLS(client))).Put(t.Context(), &pb.PutRequest{Key: []byte("k")})
		if (overHTTP == nil) != admitted || (overGRPC == nil) != admitted {
			t.Errorf("%s: HTTP gave %v, and gRPC %v", what, overHTTP, overGRPC)
		}
	}
	good := clientOf(old, issue("user", 3, old))
	dated := good.Clone()
	dated.MaxVersion = tls.VersionTLS12
	want("a good certificate", true, good)
	want("TLS 1.2", false, dated)
	want("no certificate", false, clientOf(old, nil))
	want("a revoked certificate", false, clientOf(old, issue("user", 13, old)))
	want("another authority's", false, clientOf(old, issue("user", 3, next)))
	if answer, err := m.fetch(nil, "GET", "http://localhost/version", ""); err == nil {
		t.Errorf("without TLS: %s", answer)
	}

	must.Do(os.WriteFile(f.key, []byte("half written"), 0o600))
	want("while the files are replaced", true, good)
	deploy(dir, next)
	want("the new authority's", true, clientOf(next, issue("user", 3, next)))
	want("the old authority's", false, clientOf(next, issue("user", 3, old)))
}

func TestPeerCertificates(t *testing.T) {
	authority := issue("authority", 1, nil)
	for _, c := range []struct {
		names, hosts []string
		from         byte
		want         string
	}{
		{names: []string{"other", "member"}, from: 1},
		{hosts: []string{"other", "localhost"}, from: 1},
		{names: []string{"other"}, from: 1, want: "common name"},
		{hosts: []string{"other"}, from: 1, want: "allowed hosts"},
		{from: 2, want: "but not 127.0.0.2"},
	} {
		r := &reloader{tlsFiles: deploy(t.TempDir(), authority), logger: slog.New(slog.DiscardHandler), discoveredIn: new(atomic.Pointer[string])}
		r.names, r.hosts, r.matchAddress = c.names, c.hosts, true
		config := r.serving(t.Context(), &net.TCPAddr{IP: net.IP{127, 0, 0, c.from}}, nil)
		err := config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{issue("member", 3, authority).Leaf}})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		dialled := r.dialing().VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{issue("member", 3, authority).Leaf}})
		if c.from == 1 && (dialled == nil) != (err == nil) { // The address that was dialled is checked by TLS itself.
			t.Errorf("%+v: a member that calls gets %v, and one that is called %v", c, err, dialled)
		}
	}
}

func TestPeersFromDNSNeedTheDomainsCertificate(t *testing.T) {
	r := &reloader{tlsFiles: deploy(t.TempDir(), issue("authority", 1, nil)), discoveredIn: new(atomic.Pointer[string])}
	r.discoveredIn.Store(new("example.test"))
	if name := r.dialing().ServerName; name != "" {
		t.Errorf("with an authority of its own, a member must be %q", name)
	}
	r.authorities = ""
	if name := r.dialing().ServerName; name != "example.test" {
		t.Errorf("with the system's authorities, a member must be %q", name)
	}
}

// Patroni asks for the members before it logs in.
func TestCertificateWithoutANameMayListTheMembers(t *testing.T) {
	t.Parallel()
	authority := issue("authority", 1, nil)
	f := deploy(t.TempDir(), authority)
	m := newMember(t, "only", "unixs", "--cert-file", f.cert, "--key-file", f.key, "--trusted-ca-file", f.authorities, "--client-cert-auth", "--bcrypt-cost=4").start().ready()
	for _, c := range []struct{ path, body, want string }{
		{"auth/user/add", `{"name":"root","password":"x"}`, "200"},
		{"auth/user/grant", `{"user":"root","role":"root"}`, "200"},
		{"auth/enable", "", "200"},
		{"cluster/member/list", "", `"members"`},
		{"maintenance/status", "", `"leader"`},
		{"maintenance/alarm", "", "200"},
		{"maintenance/alarm", `{"action":"DEACTIVATE","alarm":"NOSPACE"}`, "user name is empty"},
		{"cluster/member/remove", `{"ID":1}`, "user name is empty"},
		{"maintenance/alarm", `{"action":"ACTIVATE","alarm":"NOSPACE"}`, "user name is empty"},
		{"kv/range", `{"key":"aw=="}`, "user name is empty"},
	} {
		if got := must.Get(m.fetch(clientOf(authority, issue("", 3, authority)), "POST", "https://localhost/v3/"+c.path, c.body)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
}
