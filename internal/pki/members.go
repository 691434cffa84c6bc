package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"

	"k8s.io/client-go/util/keyutil"
)

// ParseAuthority reads what Export wrote. An aging certificate that Keelson made is replaced by a new one for the same key.
func ParseAuthority(pair Pair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	if authority, err := existing(parsed); authority != nil || err != nil {
		return authority, err
	}
	return NewAuthority(parsed.PrivateKey.(crypto.Signer))
}

// Export returns the authority's certificate and key, for keeping somewhere other than in files.
func (a *Authority) Export() (Pair, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(a.key)
	return Pair{Cert: a.CertPEM(), Key: key}, err
}

// IssueMember makes the credentials of a store member, which both accepts and makes connections under these names.
func (a *Authority) IssueMember(commonName string, names ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	addNames(template, names)
	return a.issue(template)
}

func addNames(template *x509.Certificate, names []string) {
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
}
