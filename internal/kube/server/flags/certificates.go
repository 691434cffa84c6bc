package flags

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"

	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/server"
)

func certificates(t *topic) configure {
	certFile := t.String("tls-cert-file", "", "`file` with the serving certificate, followed by its chain")
	keyFile := t.String("tls-private-key-file", "", "`file` with the serving certificate's key")
	dir := t.String("cert-dir", "/var/run/kubernetes", "`directory` of apiserver.crt and apiserver.key, used without --tls-cert-file and made if missing")
	t.needs("an empty --tls-cert-file", func() bool { return *certFile == "" }, "cert-dir")
	var named []cliflag.NamedCertKey
	t.Var(cliflag.NewNamedCertKeyArray(&named), "tls-sni-cert-key", "`cert,key[:name,...]` to serve for its own names, or for those given; may be repeated")
	var minVersion string
	t.StringVar(&minVersion, "tls-min-version", "", "oldest version of TLS: VersionTLS12, which is the default, or VersionTLS13, VersionTLS11 or VersionTLS10")
	t.check("tls-min-version", func() error {
		_, err := cliflag.TLSVersion(minVersion)
		return unless(err == nil, "choose VersionTLS12, VersionTLS13, VersionTLS11 or VersionTLS10")
	})
	suites := t.StringSlice("tls-cipher-suites", nil, "cipher suites for TLS before 1.3, by their IANA names; by default Go's")
	t.check("tls-cipher-suites", func() error {
		_, err := cliflag.TLSCipherSuites(*suites)
		return err
	})
	curves := t.Int32Slice("tls-curve-preferences", nil, "key exchanges to offer, by their IANA numbers; by default Go's")
	t.check("tls-curve-preferences", func() error {
		_, err := cliflag.TLSCurvePreferences(*curves)
		return err
	})

	return func(_ context.Context, cfg *server.Config) error {
		if (*certFile == "") != (*keyFile == "") {
			return errors.New("--tls-cert-file and --tls-private-key-file go together: give both or neither")
		}
		certFile, keyFile := *certFile, *keyFile
		provided := !t.standalone && certFile == "" && !t.Changed("cert-dir")
		if certFile == "" && !provided {
			certFile, keyFile = filepath.Join(*dir, "apiserver.crt"), filepath.Join(*dir, "apiserver.key")
			if err := ensureSelfSigned(certFile, keyFile, ownNames(cfg)); err != nil {
				return inFlag("cert-dir", err)
			}
		}
		cfg.TLSMinVersion, _ = cliflag.TLSVersion(minVersion) // All three have been checked.
		cfg.TLSCipherSuites, _ = cliflag.TLSCipherSuites(*suites)
		cfg.TLSCurves, _ = cliflag.TLSCurvePreferences(*curves)
		var usual func() *tls.Certificate
		var err error
		if own := cfg.Certificate; provided {
			usual = func() *tls.Certificate {
				certificate, _ := own(nil) // Without one, the handshake fails.
				return certificate
			}
		} else if usual, err = configfile.KeyPair(certFile, keyFile, cfg.Logger); err != nil {
			return fmt.Errorf("the serving certificate: %w", err)
		}
		others := make([]configfile.Named, len(named))
		for i, files := range named {
			others[i].Names = files.Names
			if others[i].Certificate, err = configfile.KeyPair(files.CertFile, files.KeyFile, cfg.Logger); err != nil {
				return inFlag("tls-sni-cert-key", err)
			}
		}
		if !provided || len(others) > 0 {
			cfg.Certificate = configfile.ByName(others, usual)
		}
		return nil
	}
}
