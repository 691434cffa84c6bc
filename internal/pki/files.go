package pki

import (
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/durable"
)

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
	return key, durable.WriteFile(path, data)
}

// OpenAuthority reads an authority, or makes its files if there are none.
// The key is written first, so a crash never leaves a certificate without it.
func OpenAuthority(certPath, keyPath string) (*Authority, error) {
	authority, err := readAuthority(certPath, keyPath)
	if err != nil || authority != nil {
		return authority, err
	}
	key, err := OpenKey(keyPath)
	if err != nil {
		return nil, err
	}
	if authority, err = NewAuthority(key); err != nil {
		return nil, err
	}
	return authority, durable.WriteFile(certPath, authority.CertPEM())
}

// readAuthority returns nil if there is no certificate, or it is due to be renewed.
func readAuthority(certPath, keyPath string) (*Authority, error) {
	if _, err := os.Stat(certPath); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("the certificate authority can't be read (%w): restore %s and %s, or delete both to get a new one", err, certPath, keyPath)
	}
	authority, err := existing(pair)
	if err != nil {
		return nil, fmt.Errorf("%w: put a valid certificate in %s, or delete it and %s to get a new authority", err, certPath, keyPath)
	}
	return authority, nil
}
