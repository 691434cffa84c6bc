package configfile

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/util/cert"
)

// Pool follows a file of CAs. Its pools also have those that base gives, if that is set. It gives the same pool until either changes.
func Pool(path string, base func() *x509.CertPool, logger *slog.Logger) (func() *x509.CertPool, error) {
	if base == nil {
		base = Fixed(x509.NewCertPool())
	}
	type joined struct{ base, whole *x509.CertPool }
	type content struct {
		authorities []*x509.Certificate
		last        atomic.Pointer[joined]
	}
	file, err := Follow(path, logger, func(text []byte) (*content, error) {
		authorities, err := cert.ParseCertsPEM(text)
		return &content{authorities: authorities}, err
	})
	if err != nil {
		return nil, err
	}
	return func() *x509.CertPool {
		current, others := file(), base()
		if last := current.last.Load(); last != nil && last.base == others {
			return last.whole
		}
		whole := others.Clone()
		for _, authority := range current.authorities {
			whole.AddCert(authority)
		}
		current.last.Store(&joined{others, whole})
		return whole
	}, nil
}

// KeyPair follows a certificate and its key. While only one of the two is replaced, the old pair stays.
func KeyPair(certFile, keyFile string, logger *slog.Logger) (func() *tls.Certificate, error) {
	return follow([]string{certFile, keyFile}, logger, func(contents [][]byte) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		return &pair, err
	})
}

// ClientFiles name the authorities that a client trusts, and the certificate that it shows. Each is optional.
type ClientFiles struct{ CA, Cert, Key string }

// TLS reads the files now, so that a mistake shows at once, and follows the certificate. Without files it returns nil.
func (f ClientFiles) TLS(logger *slog.Logger) (*tls.Config, error) {
	if f == (ClientFiles{}) {
		return nil, nil
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("give both the certificate and its key, or neither")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		pool, err := Pool(f.CA, nil, logger)
		if err != nil {
			return nil, err
		}
		config.RootCAs = pool()
	}
	if f.Cert != "" {
		pair, err := KeyPair(f.Cert, f.Key, logger)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair(), nil }
	}
	return config, nil
}

// A Named certificate is served to the clients that ask for one of its names.
type Named struct {
	Certificate func() *tls.Certificate
	// Names are hosts, "*.domain" patterns or local addresses. Default: the certificate's own hosts.
	Names []string
}

func (n Named) serves(name string) bool {
	if len(n.Names) > 0 {
		return slices.Contains(n.Names, name)
	}
	if _, err := netip.ParseAddr(name); err == nil { // An address counts only when it is given.
		return false
	}
	leaf := n.Certificate().Leaf
	return leaf.Subject.CommonName == name || slices.Contains(leaf.DNSNames, name)
}

// ByName is for tls.Config.GetCertificate. It prefers an exact name to a pattern, and then an earlier certificate to a later one.
func ByName(named []Named, usual func() *tls.Certificate) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		for _, name := range namesAskedFor(hello) {
			if i := slices.IndexFunc(named, func(n Named) bool { return n.serves(name) }); i >= 0 {
				return named[i].Certificate(), nil
			}
		}
		return usual(), nil
	}
}

func namesAskedFor(hello *tls.ClientHelloInfo) []string {
	if hello.ServerName == "" { // A client that dials an address sends no name.
		if local, ok := hello.Conn.LocalAddr().(*net.TCPAddr); ok {
			return []string{local.IP.String()}
		}
		return nil
	}
	name := strings.ToLower(hello.ServerName)
	_, domain, _ := strings.Cut(name, ".")
	return []string{name, "*." + domain}
}
