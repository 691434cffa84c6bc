package pki

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/durable"
)

// writeFile gives what root writes to the folder's owner, whose plane must read it. That comes before the
// file has its name, so that a command which is cut short leaves none that would keep the plane from starting.
func writeFile(path string, data []byte) error {
	return durable.Replace(path, func(f *os.File) error {
		var folder unix.Stat_t
		if os.Geteuid() == 0 && unix.Stat(filepath.Dir(path), &folder) == nil && folder.Uid != 0 {
			if err := f.Chown(int(folder.Uid), int(folder.Gid)); err != nil {
				return err
			}
		}
		_, err := f.Write(data)
		return err
	})
}

// OpenKey reads a private key, or makes the file if there is none.
func OpenKey(path string) (crypto.Signer, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createKey(path)
	}
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s holds no private key: restore the file, or delete it and lose what it signed", path)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s holds a %T, which cannot sign: give an ECDSA or RSA key", path, key)
	}
	return signer, nil
}

func createKey(path string) (crypto.Signer, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	data, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return key, writeFile(path, data)
}

// OpenAuthority reads an authority, or makes its files if there are none. The certificate's file may be a bundle, in any order.
// The key is written first, so a crash never leaves a certificate without it.
func OpenAuthority(certPath, keyPath string) (*Authority, error) {
	var others []*x509.Certificate
	if _, err := os.Stat(certPath); !errors.Is(err, fs.ErrNotExist) {
		var pair tls.Certificate
		if pair, others, err = readBundle(certPath, keyPath); err != nil {
			return nil, fmt.Errorf("the certificate authority can't be read (%w): restore %s and %s, or delete both to get a new one", err, certPath, keyPath)
		}
		authority, err := existing(pair)
		if err != nil {
			return nil, fmt.Errorf("%w: put a valid certificate in %s, or delete it and %s to get a new authority", err, certPath, keyPath)
		}
		if authority != nil {
			authority.others = others
			return authority, nil
		}
	}
	key, err := OpenKey(keyPath)
	if err != nil {
		return nil, err
	}
	authority, err := NewAuthority(key)
	if err != nil {
		return nil, err
	}
	authority.others = others
	return authority, writeFile(certPath, authority.CertPEM())
}

// readBundle returns the key with its certificate, and the other certificates.
func readBundle(certPath, keyPath string) (own tls.Certificate, others []*x509.Certificate, err error) {
	text, err := os.ReadFile(certPath)
	if err != nil {
		return own, nil, err
	}
	key, err := os.ReadFile(keyPath)
	if err != nil {
		return own, nil, err
	}
	return parseBundle(text, key)
}

func parseBundle(text, key []byte) (own tls.Certificate, others []*x509.Certificate, err error) {
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil) // Each of the files that were joined may have had one.
	all, err := cert.ParseCertsPEM(text)
	if err != nil {
		return own, nil, err
	}
	if begun := bytes.Count(text, []byte("BEGIN CERTIFICATE-")); begun != len(all) { // The parser passes over a broken block.
		return own, nil, fmt.Errorf("only %d of its %d certificates are whole", len(all), begun)
	}
	for i, candidate := range all {
		if own, err = tls.X509KeyPair(encodeCert(candidate), key); err == nil {
			return own, slices.Delete(all, i, i+1), nil
		}
	}
	return own, nil, err
}
