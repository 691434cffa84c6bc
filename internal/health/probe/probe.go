// Package probe gathers a health.Report from outside: from an API server, or from each member of a store.
//   - It only reads.
//   - A member that doesn't answer is part of the report, not an error.
package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/health"
)

const (
	// patience is the time that a member gets to answer. An API server may have to wait for members in turn.
	patience       = 5 * time.Second
	planePatience  = 4 * patience
	maxReportBytes = 1 << 20
)

// Plane asks a Keelson API server.
func Plane(ctx context.Context, config *rest.Config) (health.Report, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return health.Report{}, err
	}
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return health.Report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, planePatience)
	defer cancel()
	report, err := fetch(ctx, client, config.Host)
	report.Certificates = append(report.Certificates, ownCertificate(secure)...) // Its end may be the reason for a refusal.
	return report, err
}

// fetch returns a server's own report, with the certificates that it presented.
func fetch(ctx context.Context, client *http.Client, url string) (report health.Report, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(url, "/")+health.Path, nil)
	if err != nil {
		return report, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return report, fmt.Errorf("%s doesn't answer: %w", url, errors.Unwrap(err))
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.TLS != nil && len(resp.TLS.VerifiedChains) > 0 {
		defer func() {
			for i, certificate := range resp.TLS.VerifiedChains[0] {
				report.Certificates = append(report.Certificates, describe(certificate, i == 0, url))
			}
		}()
	}
	if resp.StatusCode != http.StatusOK {
		return report, fmt.Errorf("%s answers %s: it must be Keelson, and you must be allowed to get %s", url, resp.Status, health.Path)
	}
	return report, json.NewDecoder(io.LimitReader(resp.Body, maxReportBytes)).Decode(&report)
}

func describe(certificate *x509.Certificate, leaf bool, holder string) health.Certificate {
	if !leaf {
		holder = fmt.Sprintf("the authority %q", certificate.Subject.CommonName)
	}
	return health.Certificate{Name: holder, NotBefore: certificate.NotBefore, NotAfter: certificate.NotAfter}
}

func ownCertificate(config *tls.Config) []health.Certificate {
	if config == nil || config.GetClientCertificate == nil {
		return nil
	}
	own, err := config.GetClientCertificate(&tls.CertificateRequestInfo{})
	if err != nil || own == nil || own.Leaf == nil {
		return nil
	}
	return []health.Certificate{describe(own.Leaf, true, fmt.Sprintf("the client %q", own.Leaf.Subject.CommonName))}
}
