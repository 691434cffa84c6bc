package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

type credential struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// sign makes a certificate that may sign others. Without a signer it signs itself.
func sign(t *testing.T, signer *credential, name string, lifetime time.Duration, usage x509.ExtKeyUsage) *credential {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	c := &credential{key: key, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"staff"}}, NotBefore: time.Now(), NotAfter: time.Now().Add(lifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{usage}, IsCA: true, BasicConstraintsValid: true,
	}}
	if signer == nil {
		signer = c
	}
	der, err := x509.CreateCertificate(rand.Reader, c.Certificate, signer.Certificate, public, signer.key)
	if err == nil {
		c.Certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func poolOf(ca *credential) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Certificate)
	return pool
}

func TestConnectionNeverOutlivesItsCertificate(t *testing.T) {
	const short, long, client = time.Hour, 3 * time.Hour, x509.ExtKeyUsageClientAuth
	for name, c := range map[string]struct {
		root, intermediate, leaf time.Duration
		newCA, lasts             bool
	}{
		"nothing changes":          {root: long, intermediate: long, leaf: long, lasts: true},
		"the leaf expires":         {root: long, intermediate: long, leaf: short},
		"the intermediate expires": {root: long, intermediate: short, leaf: long},
		"the CA expires":           {root: short, intermediate: long, leaf: long},
		"the CA is replaced":       {root: long, intermediate: long, leaf: long, newCA: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				root := sign(t, nil, "root", c.root, client)
				intermediate := sign(t, root, "intermediate", c.intermediate, client)
				roots := poolOf(root)
				access := trusting(t, &roots)
				req := connect(t, sign(t, intermediate, "ann", c.leaf, client), intermediate)
				for range 2 {
					who, err := access.Authenticate(req)
					if err != nil || who.GetName() != "ann" || !slices.Equal(who.GetGroups(), []string{"staff", "system:authenticated"}) {
						t.Fatalf("at first: %v, %v", who, err)
					}
				}
				time.Sleep(2 * time.Hour)
				if c.newCA {
					roots = poolOf(sign(t, nil, "root", long, client))
				}
				if who, err := access.Authenticate(req); c.lasts && err != nil || !c.lasts && !apierrors.IsUnauthorized(err) {
					t.Errorf("two hours later: %v, %v", who, err)
				}
			})
		})
	}
}

func TestUnfitCertificateIsRefused(t *testing.T) {
	root := sign(t, nil, "root", time.Hour, x509.ExtKeyUsageAny)
	access := trusting(t, new(poolOf(root)))
	for name, leaf := range map[string]*credential{
		"a server's":  sign(t, root, "ann", time.Hour, x509.ExtKeyUsageServerAuth),
		"self-signed": sign(t, nil, "ann", time.Hour, x509.ExtKeyUsageClientAuth),
	} {
		if who, err := access.Authenticate(connect(t, leaf)); !apierrors.IsUnauthorized(err) {
			t.Errorf("%s: %v, %v", name, who, err)
		}
	}
}

func trusting(t *testing.T, roots **x509.CertPool) *Access {
	access, err := New(Config{ClientCAs: func() *x509.CertPool { return *roots }, ServiceAccounts: NewTokenConfig(t)})
	if err != nil {
		t.Fatal(err)
	}
	return access
}

func connect(t *testing.T, chain ...*credential) *http.Request {
	req := httptest.NewRequestWithContext(ConnContext(t.Context(), nil), http.MethodGet, "/", nil)
	req.TLS = &tls.ConnectionState{}
	for _, c := range chain {
		req.TLS.PeerCertificates = append(req.TLS.PeerCertificates, c.Certificate)
	}
	return req
}

func TestCertificateThatIsNoProxysDoesNotPassForAnonymous(t *testing.T) {
	root, file := sign(t, nil, "proxies", time.Hour, x509.ExtKeyUsageAny), filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	access, err := New(Config{FrontProxy: FrontProxy{CAFile: file, UsernameHeaders: []string{"X-Remote-User"}}, ServiceAccounts: NewTokenConfig(t)})
	if err != nil {
		t.Fatal(err)
	}
	if who, err := access.Authenticate(connect(t, sign(t, nil, "ann", time.Hour, x509.ExtKeyUsageClientAuth))); !apierrors.IsUnauthorized(err) {
		t.Errorf("a stranger: %v, %v", who, err)
	}
	if who, err := access.Authenticate(connect(t, sign(t, root, "front", time.Hour, x509.ExtKeyUsageClientAuth))); err != nil || who.GetName() != "system:anonymous" {
		t.Errorf("a proxy that names no one: %v, %v", who, err)
	}
}
