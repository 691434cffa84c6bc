package builtin

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const certificateIssued = certificatesv1.PodCertificateRequestConditionTypeIssued

var certificateOutcomes = []string{certificateIssued, certificatesv1.PodCertificateRequestConditionTypeDenied, certificatesv1.PodCertificateRequestConditionTypeFailed}

// certificateOutcome is empty while a request is pending. A valid status has at most one condition.
func certificateOutcome(c *podCertificate) string {
	if len(c.Status.Conditions) == 0 {
		return ""
	}
	return c.Status.Conditions[0].Type
}

// validatePodCertificateStatus lets a signer answer once.
func validatePodCertificateStatus(e *kind.Errors, c, old *podCertificate) {
	before, answered := len(e.List), false
	for i, condition := range c.Status.Conditions {
		at := statusPath.Child("conditions", fmt.Sprintf("[%d]", i))
		if kind.OneOf(e, at.Child("type"), condition.Type, certificateOutcomes...); !slices.Contains(certificateOutcomes, condition.Type) {
			continue
		}
		if answered {
			e.Invalid(at.Child("type"), condition.Type, `There may be at most one condition with type "Issued", "Denied", or "Failed"`)
		}
		kind.OneOf(e, at.Child("status"), condition.Status, metav1.ConditionTrue)
		answered = true
	}
	checkConditions(e, statusPath.Child("conditions"), c.Status.Conditions)
	want := func(status certificatesv1.PodCertificateRequestStatus, detail string) {
		if !same(c.Status, status) {
			e.Invalid(statusPath, field.OmitValueType{}, detail)
		}
	}
	switch outcome := certificateOutcome(c); {
	case len(e.List) > before:
	case certificateOutcome(old) != "":
		want(old.Status, "immutable after PodCertificateRequest is issued, denied, or failed")
	case outcome == "":
		want(old.Status, `status is immutable unless transitioning to "Issued", "Denied", or "Failed"`)
	case outcome == certificateIssued:
		checkIssuedChain(e, c)
	default:
		want(certificatesv1.PodCertificateRequestStatus{Conditions: c.Status.Conditions},
			"non-condition status fields must be empty when denying or failing the PodCertificateRequest")
	}
}

func checkIssuedChain(e *kind.Errors, c *podCertificate) {
	const maxChainBytes = 100 << 10
	at, chain, before := statusPath.Child("certificateChain"), c.Status.CertificateChain, len(e.List)
	if checkLength(e, at, chain, maxChainBytes); len(e.List) > before {
		return
	}
	leaf, fault := parseChain([]byte(chain))
	if fault != "" {
		e.Invalid(at, chain, fault)
		return
	}
	checkLeafNames(e, at, leaf)
	stub, err := x509.ParseCertificateRequest(c.Spec.StubPKCS10Request)
	if err != nil {
		e.Invalid(specPath.Child("stubPKCS10Request"), field.OmitValueType{}, "must be a valid PKCS#10 CSR")
		return
	}
	if key, ok := stub.PublicKey.(interface{ Equal(crypto.PublicKey) bool }); !ok || !key.Equal(leaf.PublicKey) {
		e.Invalid(at, chain, "leaf certificate was not issued to the requested public key")
		return
	}
	const consistent = "must be present and consistent with the issued certificate"
	if c.Status.NotBefore == nil {
		e.Required(statusPath.Child("notBefore"), consistent)
	}
	if c.Status.NotAfter == nil {
		e.Required(statusPath.Child("notAfter"), consistent)
	}
	if c.Status.BeginRefreshAt == nil {
		e.Required(statusPath.Child("beginRefreshAt"), "must be present and in the range [notbefore+10min, notafter-10min]")
	}
	if len(e.List) == before {
		e.Add(certificateTimesFault(c, leaf)...)
	}
}

// parseChain returns the first certificate of a chain, or what is wrong with any of them.
func parseChain(chain []byte) (leaf *x509.Certificate, fault string) {
	for block, rest := pem.Decode(chain); block != nil; block, rest = pem.Decode(rest) {
		switch certificate, err := x509.ParseCertificate(block.Bytes); {
		case block.Type != "CERTIFICATE":
			return nil, "issued certificate chain must consist entirely of CERTIFICATE PEM blocks"
		case err != nil && leaf == nil:
			return nil, "leaf certificate does not parse as valid X.509"
		case err != nil:
			return nil, "intermediate certificate does not parse as valid X.509"
		case leaf == nil:
			leaf = certificate
		}
	}
	if leaf == nil {
		return nil, "issued certificate chain must contain at least one certificate"
	}
	return leaf, ""
}

func checkLeafNames(e *kind.Errors, at *field.Path, leaf *x509.Certificate) {
	for _, name := range leaf.DNSNames {
		if name == "" {
			e.Invalid(at, name, "leaf certificate should not contain empty DNSName")
		}
		if strings.Contains(name, "..") {
			e.Invalid(at, name, "leaf certificate's DNSName should not contain '..'")
		}
		if strings.Trim(name, ".") != name {
			e.Invalid(at, name, "leaf certificate's DNSName should not start or end with '.'")
		}
	}
	for _, address := range leaf.EmailAddresses {
		if _, err := mail.ParseAddress(address); err != nil {
			e.Invalid(at, address, "leaf certificate should not contain invalid EmailAddress")
		}
	}
}

// certificateTimesFault returns the first of the status's times that doesn't fit the certificate, or nothing.
func certificateTimesFault(c *podCertificate, leaf *x509.Certificate) field.ErrorList {
	const skew, margin = 5 * time.Minute, 10 * time.Minute
	start, end, refresh := c.Status.NotBefore.Time, c.Status.NotAfter.Time, c.Status.BeginRefreshAt.Time
	life, asked := end.Sub(start), *c.Spec.MaxExpirationSeconds
	fault := func(name string, value any, detail string) field.ErrorList {
		return field.ErrorList{field.Invalid(statusPath.Child(name), value, detail)}
	}
	switch {
	case !start.Equal(leaf.NotBefore):
		return fault("notBefore", start, "must be set to the NotBefore time encoded in the leaf certificate")
	case time.Since(start).Abs() >= skew:
		return fault("notBefore", start, "must be set to within 5 minutes of kube-apiserver's current time")
	case !end.Equal(leaf.NotAfter):
		return fault("notAfter", end, "must be set to the NotAfter time encoded in the leaf certificate")
	case life < time.Hour:
		return fault("certificateChain", life, "leaf certificate lifetime must be >= 1 hour")
	case life > time.Duration(asked)*time.Second:
		return fault("certificateChain", life, fmt.Sprintf("leaf certificate lifetime must be <= spec.maxExpirationSeconds (%d)", asked))
	case refresh.Sub(start) < margin:
		return fault("beginRefreshAt", refresh, "must be at least 10 minutes after status.notBefore")
	case end.Sub(refresh) < margin:
		return fault("beginRefreshAt", refresh, "must be at least 10 minutes before status.notAfter")
	}
	return nil
}
