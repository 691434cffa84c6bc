// Package pki is a certificate authority for one control plane, and keeps its keys.
//   - New keys are ECDSA P-256, which take microseconds to make where RSA takes up to a second.
//   - A key on disk is replaced only by a rotation. Certificates are issued again when a third of their life is left.
//   - An authority that someone else made is never renewed.
package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	leafLife      = 365 * 24 * time.Hour
	authorityLife = 10 * leafLife
	// clockSkew backdates certificates, for peers whose clocks are behind.
	clockSkew = time.Hour

	authorityName = "keelson-ca"
)

// An Authority signs certificates.
type Authority struct {
	cert *x509.Certificate
	key  crypto.Signer
	// others are the rest of its bundle. They are trusted as it is.
	others []*x509.Certificate
}

// A Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// NewKey makes a private key.
func NewKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// NewAuthority makes a self-signed authority. Two with the same key accept each other's certificates.
func NewAuthority(key crypto.Signer) (*Authority, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: authorityName},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	signed, err := (&Authority{cert: template, key: key}).sign(template, key.Public(), authorityLife)
	if err != nil {
		return nil, err
	}
	return &Authority{cert: signed, key: key}, nil
}

// existing returns the authority of a certificate and key that were kept, or nil if it is due to be made again for the same key.
func existing(pair tls.Certificate) (*Authority, error) {
	switch leaf := pair.Leaf; {
	case madeHere(pair) && !fresh(leaf):
		return nil, nil
	case time.Now().After(leaf.NotAfter):
		return nil, fmt.Errorf("the authority %q expired on %s, and Keelson renews only its own", leaf.Subject, leaf.NotAfter.Format(time.DateOnly))
	}
	return &Authority{cert: pair.Leaf, key: pair.PrivateKey.(crypto.Signer)}, nil
}

// madeHere recognizes NewAuthority's work by its name and its exact life, alone in its file.
func madeHere(pair tls.Certificate) bool {
	leaf := pair.Leaf
	return len(pair.Certificate) == 1 && leaf.Subject.String() == "CN="+authorityName && bytes.Equal(leaf.RawIssuer, leaf.RawSubject) &&
		leaf.NotAfter.Sub(leaf.NotBefore) == authorityLife+clockSkew
}

// CertPEM returns the certificates that peers must trust: the authority's own, and then the rest of its bundle.
func (a *Authority) CertPEM() []byte {
	bundle := encodeCert(a.cert)
	for _, other := range a.others {
		bundle = append(bundle, encodeCert(other)...)
	}
	return bundle
}

// SignerPEM returns the authority's own certificate alone.
func (a *Authority) SignerPEM() []byte { return encodeCert(a.cert) }

// trusts reports whether the bundle has a certificate for the key that another authority signs with.
func (a *Authority) trusts(other *Authority) bool {
	return certifies(other.key)(a.cert) || slices.ContainsFunc(a.others, certifies(other.key))
}

// Pool returns a pool that trusts only the bundle.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	for _, other := range a.others {
		pool.AddCert(other)
	}
	return pool
}

// IssueClient makes the credentials of a Kubernetes user.
func (a *Authority) IssueClient(user string, groups ...string) (Pair, error) {
	key, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	return a.IssueClientFor(key, user, groups...)
}

// IssueClientFor is IssueClient with a given key.
func (a *Authority) IssueClientFor(key crypto.Signer, user string, groups ...string) (Pair, error) {
	return a.IssueClientLasting(leafLife, key, user, groups...)
}

// IssueClientLasting is IssueClientFor with a given life.
func (a *Authority) IssueClientLasting(life time.Duration, key crypto.Signer, user string, groups ...string) (Pair, error) {
	return a.certify(key, life, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// Keeps reports whether a client's credentials are this authority's, and good for a long while yet.
func (a *Authority) Keeps(client Pair) bool {
	parsed, err := tls.X509KeyPair(client.Cert, client.Key)
	return err == nil && fresh(parsed.Leaf) && parsed.Leaf.CheckSignatureFrom(a.cert) == nil
}

func (a *Authority) issue(template *x509.Certificate) (Pair, error) {
	key, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	return a.certify(key, leafLife, template)
}

func (a *Authority) certify(key crypto.Signer, life time.Duration, template *x509.Certificate) (Pair, error) {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	signed, err := a.sign(template, key.Public(), life)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: encodeCert(signed), Key: keyPEM}, err
}

func (a *Authority) sign(template *x509.Certificate, public crypto.PublicKey, life time.Duration) (*x509.Certificate, error) {
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(life)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, public, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %q: %w", template.Subject.CommonName, err)
	}
	return x509.ParseCertificate(der)
}

// fresh reports whether a certificate is in the first two thirds of its life.
func fresh(c *x509.Certificate) bool {
	now := time.Now()
	return !now.Before(c.NotBefore) && now.Before(c.NotAfter.Add(-c.NotAfter.Sub(c.NotBefore)/3))
}

func encodeCert(c *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: c.Raw})
}
