package keelsontest

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"testing"
)

// serveWebhooks serves handler until the test ends, and returns the flag that sends a plane's webhooks to it.
func serveWebhooks(t testing.TB, handler http.Handler, dataDir string) (flag string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	// The plane writes the certificate before it calls a webhook.
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		dir := filepath.Join(dataDir, "webhook-certs")
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		return &pair, err
	}
	server := &http.Server{Handler: handler, TLSConfig: &tls.Config{GetCertificate: certificate}}
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with Close.
	t.Cleanup(func() { _ = server.Close() })
	return fmt.Sprint("--local-webhook=", listener.Addr().(*net.TCPAddr).Port), nil
}
