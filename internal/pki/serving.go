package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"sync"
)

// Serving returns a tls.Config.GetCertificate for a server with these host names and addresses.
// The certificate lives only in memory, so it always has today's names, and a handshake renews it.
func (a *Authority) Serving(names ...string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return renewing[*tls.ClientHelloInfo](func() (Pair, error) { return a.IssueServer(names...) })
}

// Client is Serving for a tls.Config.GetClientCertificate.
func (a *Authority) Client(user string, groups ...string) func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return renewing[*tls.CertificateRequestInfo](func() (Pair, error) { return a.IssueClient(user, groups...) })
}

func renewing[Handshake any](issue func() (Pair, error)) func(Handshake) (*tls.Certificate, error) {
	var (
		mu      sync.Mutex
		current *tls.Certificate
	)
	return func(Handshake) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current == nil || !fresh(current.Leaf) {
			pair, err := issue()
			if err != nil {
				return nil, err
			}
			parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
			if err != nil {
				return nil, err
			}
			current = &parsed
		}
		return current, nil
	}
}

// IssueServer makes the credentials of a server with these host names and addresses.
func (a *Authority) IssueServer(names ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "keelson"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	addNames(template, names)
	return a.issue(template)
}
