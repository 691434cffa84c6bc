package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// tlsFiles is the TLS of one side: towards clients, or among members.
type tlsFiles struct {
	cert, key, dialCert, dialKey string
	authorities, revocations     string
	demandCert, auto             bool
	names, hosts                 []string // Allowed common names, and hosts.
	matchAddress                 bool
}

func (f tlsFiles) verifies() bool  { return f.demandCert || f.authorities != "" }
func (f tlsFiles) restricts() bool { return len(f.names)+len(f.hosts) > 0 || f.revocations != "" }

type tlsProtocol struct {
	oldest, newest uint16
	suites         []uint16
}

// credentials are the parsed files.
type credentials struct {
	serving, dialing []tls.Certificate
	authorities      *x509.CertPool  // Nil means the system's.
	revoked          map[string]bool // By serial number.
}

// reloader looks at the files at each handshake, so that new ones take effect with no restart and no polling.
type reloader struct {
	tlsFiles
	protocol   tlsProtocol
	selfSigned bool
	// discoveredIn is the domain whose SRV records gave the peers, once they have. Only the peers' side has it.
	discoveredIn *atomic.Pointer[string]
	logger       *slog.Logger

	mu      sync.Mutex
	read    [6]string // The files' content when they were last parsed.
	current *credentials
}

// load returns the newest credentials that were whole. A certificate and its key are seldom replaced in one step.
func (r *reloader) load() (*credentials, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var content [6]string
	var err error
	for i, path := range [...]string{r.cert, r.key, r.dialCert, r.dialKey, r.authorities, r.revocations} {
		if path != "" {
			data, failure := os.ReadFile(path)
			content[i], err = string(data), errors.Join(err, failure)
		}
	}
	if r.current != nil && content == r.read {
		return r.current, nil
	}
	r.read = content
	var fresh *credentials
	if err == nil {
		fresh, err = r.parse(content)
	}
	switch {
	case err == nil:
		r.current = fresh
	case r.current == nil:
		return nil, err
	default:
		r.logger.Warn("keeping the earlier TLS files", "error", err)
	}
	return r.current, nil
}

func (r *reloader) parse(content [6]string) (c *credentials, err error) {
	c = &credentials{}
	if c.serving, err = parsePair(r.cert, r.key, content[0], content[1]); err != nil {
		return nil, err
	}
	if c.dialing, err = parsePair(r.dialCert, r.dialKey, content[2], content[3]); err != nil {
		return nil, err
	} else if c.dialing == nil {
		c.dialing = c.serving
	}
	if r.authorities != "" {
		if c.authorities = x509.NewCertPool(); !c.authorities.AppendCertsFromPEM(withoutMark(content[4])) {
			return nil, fmt.Errorf("%s holds no PEM certificate", r.authorities)
		}
	}
	if r.revocations != "" {
		if c.revoked, err = parseRevocations(content[5]); err != nil {
			return nil, fmt.Errorf("%s: %w", r.revocations, err)
		}
	}
	return c, nil
}

// withoutMark drops the byte-order mark that some editors put before a PEM block.
func withoutMark(text string) []byte { return []byte(strings.TrimPrefix(text, "\ufeff")) }

func parsePair(certPath, keyPath, cert, key string) ([]tls.Certificate, error) {
	if certPath == "" {
		return nil, nil
	}
	pair, err := tls.X509KeyPair(withoutMark(cert), withoutMark(key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certPath, keyPath, err)
	}
	return []tls.Certificate{pair}, nil
}

// parseRevocations reads one list in DER, or any number in PEM.
func parseRevocations(text string) (map[string]bool, error) {
	var lists [][]byte
	for block, rest := pem.Decode(withoutMark(text)); block != nil; block, rest = pem.Decode(rest) {
		lists = append(lists, block.Bytes)
	}
	if lists == nil {
		lists = [][]byte{[]byte(text)}
	}
	revoked := map[string]bool{}
	for _, der := range lists {
		list, err := x509.ParseDERCRL(der) //nolint:staticcheck // Its successor refuses version 1, which openssl writes by default.
		if err != nil {
			return nil, fmt.Errorf("it is not a revocation list: %w", err)
		}
		for _, entry := range list.TBSCertList.RevokedCertificates {
			revoked[entry.SerialNumber.String()] = true
		}
	}
	return revoked, nil
}

// config returns what serving and dialling share. The files were whole at the start, so there always are credentials.
func (r *reloader) config() (*tls.Config, *credentials) {
	c, _ := r.load()
	config := &tls.Config{MinVersion: r.protocol.oldest, MaxVersion: r.protocol.newest}
	if len(r.protocol.suites) > 0 {
		config.CipherSuites = r.protocol.suites
	}
	return config, c
}

// serving returns the configuration for one connection. It is never reused, so no session outlives a change of the files.
func (r *reloader) serving(ctx context.Context, remote net.Addr, protocols []string) *tls.Config {
	config, c := r.config()
	config.Certificates, config.NextProtos, config.SessionTicketsDisabled = c.serving, protocols, true
	if r.verifies() {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.authorities
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := r.allow(c, state.PeerCertificates); err != nil || !r.matchAddress {
				return err
			}
			return namesAddress(ctx, state.PeerCertificates[0], remote)
		}
	}
	return config
}

// dialing holds a member that answers to the same rules as one that calls: it is sent the log and snapshots.
func (r *reloader) dialing() *tls.Config {
	config, c := r.config()
	config.Certificates, config.RootCAs, config.InsecureSkipVerify = c.dialing, c.authorities, r.selfSigned && !r.verifies()
	config.VerifyConnection = func(state tls.ConnectionState) error { return r.allow(c, state.PeerCertificates) }
	// Anyone can have a public certificate for some host, and DNS can name that host. So it must be one for the domain that was asked.
	if domain := r.discoveredIn.Load(); domain != nil && r.authorities == "" {
		config.ServerName = *domain
	}
	return config
}

func (r *reloader) allow(c *credentials, chain []*x509.Certificate) error {
	leaf := chain[0]
	if len(r.names) > 0 && !slices.Contains(r.names, leaf.Subject.CommonName) {
		return fmt.Errorf("client certificate authentication failed: the common name %q is not allowed", leaf.Subject.CommonName)
	}
	if len(r.hosts) > 0 && !slices.ContainsFunc(r.hosts, func(host string) bool { return leaf.VerifyHostname(host) == nil }) {
		return errors.New("client certificate authentication failed: it is valid for none of the allowed hosts")
	}
	return c.checkRevoked(chain)
}

func (c *credentials) checkRevoked(chain []*x509.Certificate) error {
	for _, cert := range chain {
		if c.revoked[cert.SerialNumber.String()] {
			return fmt.Errorf("the certificate with serial number %x is revoked", cert.SerialNumber)
		}
	}
	return nil
}

// namesAddress requires a certificate that names any hosts to name the one that it comes from.
func namesAddress(ctx context.Context, cert *x509.Certificate, remote net.Addr) error {
	from, overTCP := remote.(*net.TCPAddr)
	if !overTCP || len(cert.IPAddresses)+len(cert.DNSNames) == 0 || slices.ContainsFunc(cert.IPAddresses, from.IP.Equal) {
		return nil
	}
	// A name that can't be looked up just doesn't match.
	if slices.ContainsFunc(cert.DNSNames, func(name string) bool { return strings.HasPrefix(name, "*.") }) {
		names, _ := net.DefaultResolver.LookupAddr(ctx, from.IP.String())
		if slices.ContainsFunc(names, func(name string) bool { return coveredBy(cert, strings.TrimSuffix(name, ".")) }) {
			return nil
		}
	}
	for _, name := range cert.DNSNames {
		if addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", name); slices.ContainsFunc(addresses, from.IP.Equal) {
			return nil
		}
	}
	return fmt.Errorf("the certificate names %q and %v, but not %s: see --peer-skip-client-san-verification", cert.DNSNames, cert.IPAddresses, from.IP)
}

// coveredBy lets a wildcard stand for any number of labels, as etcd does here.
func coveredBy(cert *x509.Certificate, host string) bool {
	return slices.ContainsFunc(cert.DNSNames, func(name string) bool {
		suffix, wild := strings.CutPrefix(name, "*")
		return name == host || wild && strings.HasSuffix(host, suffix)
	})
}
