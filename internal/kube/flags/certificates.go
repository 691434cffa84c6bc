package flags

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/keelson/keelson/internal/kube/server"
)

func certificates(t *topic) configure {
	certFile := t.String("tls-cert-file", "", "`file` with the serving certificate, followed by its chain")
	keyFile := t.String("tls-private-key-file", "", "`file` with the serving certificate's key")
	dir := t.String("cert-dir", "/var/run/kubernetes", "`directory` of apiserver.crt and apiserver.key, used without --tls-cert-file and made if missing")
	t.refuse("not built", text, "tls-sni-cert-key", "tls-cipher-suites")
	t.refuseUnless("VersionTLS12", "not built", text, "tls-min-version")

	return func(_ context.Context, cfg *server.Config) error {
		if (*certFile == "") != (*keyFile == "") {
			return errors.New("--tls-cert-file and --tls-private-key-file go together: give both or neither")
		}
		if *certFile == "" {
			*certFile, *keyFile = filepath.Join(*dir, "apiserver.crt"), filepath.Join(*dir, "apiserver.key")
			if err := ensureSelfSigned(*certFile, *keyFile, ownNames(cfg)); err != nil {
				return inFlag("cert-dir", err)
			}
		}
		pair, err := tls.LoadX509KeyPair(*certFile, *keyFile)
		if err != nil {
			return fmt.Errorf("the serving certificate %s with the key %s: %w", *certFile, *keyFile, err)
		}
		cfg.Certificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
		return nil
	}
}
