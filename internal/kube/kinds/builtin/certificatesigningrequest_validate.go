package builtin

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func validateSigningRequest(e *kind.Errors, c, old *signingRequest) {
	if old != nil {
		return
	}
	spec := &c.Spec
	if err := verifySigningRequest(spec.Request); err != nil {
		e.Invalid(specPath.Child("request"), spec.Request, err.Error())
	}
	requireItems(e, specPath.Child("usages"), spec.Usages)
	usages := sets.New[certificatesv1.KeyUsage]()
	for i, usage := range spec.Usages {
		at := specPath.Child("usages").Index(i)
		kind.OneOf(e, at, usage, "any", "cert sign", "client auth", "code signing", "content commitment", "crl sign", "data encipherment", "decipher only",
			"digital signature", "email protection", "encipher only", "ipsec end system", "ipsec tunnel", "ipsec user", "key agreement",
			"key encipherment", "microsoft sgc", "netscape sgc", "ocsp signing", "s/mime", "server auth", "signing", "timestamping")
		checkUnique(e, at, usage, usages)
	}
	if spec.SignerName == "kubernetes.io/legacy-unknown" {
		e.Invalid(specPath.Child("signerName"), spec.SignerName, "the legacy signerName is not allowed via this API version")
	}
	podspec.SignerName(e, specPath.Child("signerName"), spec.SignerName)
	if seconds := spec.ExpirationSeconds; seconds != nil && *seconds < 600 {
		e.Invalid(specPath.Child("expirationSeconds"), *seconds, "may not specify a duration less than 600 seconds (10 minutes)")
	}
}

func verifySigningRequest(text []byte) error {
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return errors.New("PEM block type must be CERTIFICATE REQUEST")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	return request.CheckSignature()
}

// validateSigningConditions holds for both subresources: an outcome, once recorded, stays.
func validateSigningConditions(e *kind.Errors, c, old *signingRequest) {
	const approved, denied, failed = certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed
	list, seen := statusPath.Child("conditions"), sets.New[certificatesv1.RequestConditionType]()
	for i, condition := range c.Status.Conditions {
		at := list.Index(i)
		requireText(e, at.Child("type"), condition.Type)
		if sets.New(approved, denied, failed).Has(condition.Type) {
			requireOneOf(e, at.Child("status"), condition.Status, corev1.ConditionTrue)
		} else {
			requireOneOf(e, at.Child("status"), condition.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
		if condition.Type == approved && seen.Has(denied) || condition.Type == denied && seen.Has(approved) {
			e.Invalid(list, condition.Type, "Approved and Denied conditions are mutually exclusive")
		}
		checkUnique(e, at.Child("type"), condition.Type, seen)
	}
	for _, outcome := range []certificatesv1.RequestConditionType{approved, denied, failed} {
		if !seen.Has(outcome) && signingConditions(old, outcome) != nil {
			e.Forbidden(list, fmt.Sprintf("updates may not remove a condition of type %q", outcome))
		}
	}
}

func validateSigningStatus(e *kind.Errors, c, old *signingRequest) {
	validateSigningConditions(e, c, old)
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		if len(signingConditions(c, decision)) > len(signingConditions(old, decision)) {
			e.Forbidden(statusPath.Child("conditions"), fmt.Sprintf("updates may not add a condition of type %q", decision))
		}
	}
	at, certificate := statusPath.Child("certificate"), c.Status.Certificate
	if bytes.Equal(certificate, old.Status.Certificate) {
		return
	}
	if err := verifyCertificates(certificate); err != nil && len(certificate) > 0 {
		e.Invalid(at, "<certificate data>", err.Error())
	}
	if len(old.Status.Certificate) > 0 {
		e.Forbidden(at, "updates may not modify existing certificate content")
	}
}

func verifyCertificates(text []byte) error {
	block, rest := pem.Decode(text)
	if block == nil {
		return errors.New("must contain at least one CERTIFICATE PEM block")
	}
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("only CERTIFICATE PEM blocks are allowed, found %q", block.Type)
		}
		if len(block.Headers) > 0 {
			return errors.New("no PEM block headers are permitted")
		}
		if certificates, err := x509.ParseCertificates(block.Bytes); err != nil {
			return err
		} else if len(certificates) == 0 {
			return errors.New("found CERTIFICATE PEM block containing 0 certificates")
		}
	}
	return nil
}
