package flags

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/pki"
)

// ownNames are the names by which clients may reach the server.
func ownNames(cfg *server.Config) []string {
	names := []string{
		"localhost", "127.0.0.1", "::1", "kubernetes", "kubernetes.default", "kubernetes.default.svc",
		cfg.Builtin.ServiceCIDRs[0].Addr().Next().String(),
	}
	if bound := cfg.Listener.Addr().(*net.TCPAddr).IP; !bound.IsUnspecified() {
		names = append(names, bound.String())
	}
	advertised, _, _ := net.SplitHostPort(cfg.Advertised)
	names = append(names, advertised)
	return names
}

// ensureSelfSigned makes a certificate unless there is one. Its file ends with its signer, so clients can trust that file.
func ensureSelfSigned(certFile, keyFile string, names []string) error {
	if _, err := os.Stat(certFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	key, err := pki.NewKey()
	if err != nil {
		return err
	}
	signer, err := pki.NewAuthority(key)
	if err != nil {
		return err
	}
	pair, err := signer.IssueServer(names...)
	if err != nil {
		return err
	}
	if err := durable.MkdirAll(filepath.Dir(certFile)); err != nil {
		return err
	}
	// The key first: a certificate without it would stop every later start.
	if err := durable.WriteFile(keyFile, pair.Key); err != nil {
		return err
	}
	return durable.WriteFile(certFile, append(pair.Cert, signer.CertPEM()...))
}
