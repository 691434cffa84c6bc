package auth

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
)

type connectionKey struct{}

// A connection remembers what its certificate was verified as.
type connection struct{ client, proxy atomic.Pointer[verified] }

// ConnContext is for http.Server. It gives each connection a place to remember that its certificate was verified.
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{})
}

func connectionOf(req *http.Request) *connection {
	if c, ok := req.Context().Value(connectionKey{}).(*connection); ok {
		return c
	}
	return &connection{}
}

// verified is the outcome of a verification, with all that it depended on.
type verified struct {
	response    *authenticator.Response
	leaf        *x509.Certificate
	roots       *x509.CertPool
	from, until time.Time
}

func (v *verified) holds(leaf *x509.Certificate, roots *x509.CertPool) bool {
	now := time.Now()
	return v != nil && v.leaf == leaf && v.roots == roots && !now.Before(v.from) && !now.After(v.until)
}

// certificates authenticates by client certificate.
type certificates struct {
	roots func() *x509.CertPool
}

func (c certificates) AuthenticateRequest(req *http.Request) (*authenticator.Response, bool, error) {
	v, err := c.check(req, &connectionOf(req).client)
	if v == nil || v.response == nil {
		return nil, false, err
	}
	return new(*v.response), true, nil // A copy, since the chain replaces its user.
}

// check verifies a request's certificate, if it has one, unless the last outcome still holds.
func (c certificates) check(req *http.Request, last *atomic.Pointer[verified]) (*verified, error) {
	if req.TLS == nil || len(req.TLS.PeerCertificates) == 0 {
		return nil, nil
	}
	presented, roots := req.TLS.PeerCertificates, c.roots()
	if roots == nil { // To Verify, no pool means the system's roots.
		return nil, nil
	}
	if v := last.Load(); v.holds(presented[0], roots) {
		return v, nil
	}
	v, err := verify(presented, roots)
	if err != nil {
		return nil, fmt.Errorf("verify the certificate of %q: %w", presented[0].Subject.CommonName, err)
	}
	last.Store(v)
	return v, nil
}

func verify(presented []*x509.Certificate, roots *x509.CertPool) (*verified, error) {
	leaf := presented[0]
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range presented[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := leaf.Verify(options)
	if err != nil {
		return nil, err
	}
	v := &verified{leaf: leaf, roots: roots, from: leaf.NotBefore, until: leaf.NotAfter}
	for _, signer := range chains[0][1:] {
		if signer.NotBefore.After(v.from) {
			v.from = signer.NotBefore
		}
		if signer.NotAfter.Before(v.until) {
			v.until = signer.NotAfter
		}
	}
	v.response, _, err = x509request.CommonNameUserConversion(chains[0])
	return v, err
}
