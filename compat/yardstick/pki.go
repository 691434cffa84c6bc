//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// writePKI writes NAME.crt and NAME.key (P-256) in dir for ca, server, admin
// (in group system:masters) and sa.
func writePKI(dir string) error {
	var ca *x509.Certificate
	var caKey *ecdsa.PrivateKey
	for _, id := range []struct {
		name string
		cert *x509.Certificate
	}{
		{"ca", &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}},
		{"server", &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}},
		{"admin", &x509.Certificate{Subject: pkix.Name{Organization: []string{"system:masters"}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}},
		{"sa", &x509.Certificate{}},
	} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		cert := id.cert
		cert.Subject.CommonName = id.name
		cert.KeyUsage |= x509.KeyUsageDigitalSignature
		cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		if ca == nil {
			ca, caKey = cert, key
		}
		certDER, certErr := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
		keyDER, keyErr := x509.MarshalECPrivateKey(key)
		base := filepath.Join(dir, id.name)
		err = errors.Join(certErr, keyErr, writePEM(base+".crt", "CERTIFICATE", certDER), writePEM(base+".key", "EC PRIVATE KEY", keyDER))
		if err != nil {
			return err
		}
	}
	return nil
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
