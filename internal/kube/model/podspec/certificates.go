package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// MinCertificateSeconds is the shortest life that a Pod may ask for its certificate.
const MinCertificateSeconds = 60 * 60

// MaxCertificateSeconds is the longest life that a Pod may ask of a signer.
func MaxCertificateSeconds(signer string) int32 {
	const day = 24 * 60 * 60
	if domain, _, _ := strings.Cut(signer, "/"); strings.HasSuffix("."+domain, ".kubernetes.io") {
		return day
	}
	return 91 * day
}

// SignerName checks the name of a signer of certificates.
func SignerName(e *kind.Errors, at *field.Path, name string) {
	// There is room for a domain, a slash, and a path of the form namespace.name.
	const maxLength = 2*validation.DNS1123SubdomainMaxLength + validation.DNS1123LabelMaxLength + 2
	domain, path, _ := strings.Cut(name, "/")
	switch {
	case name == "":
		e.Required(at, "")
		return
	case strings.Count(name, "/") != 1:
		e.Invalid(at, name, "must be a fully qualified domain and path of the form 'example.com/signer-name'")
		return
	}
	checkParts := func(text string, format func(string) []string) {
		for label := range strings.SplitSeq(text, ".") {
			faults := format(label)
			for _, fault := range faults {
				e.Invalid(at, text, fmt.Sprintf("validating label %q: %s", label, fault))
			}
			if len(faults) > 0 {
				return
			}
		}
	}
	atMostBytes(e, at, domain, validation.DNS1123SubdomainMaxLength)
	checkParts(domain, validation.IsDNS1123Label)
	if !strings.Contains(domain, ".") {
		e.Invalid(at, domain, "should be a domain with at least two segments separated by dots")
	}
	checkParts(path, validation.IsDNS1123Subdomain)
	atMostBytes(e, at, name, maxLength)
}

// TrustBundleName says what is wrong with the name of a ClusterTrustBundle, or with the prefix of one. signer may be empty.
func TrustBundleName(signer, name string, isPrefix bool) []string {
	if signer == "" && strings.Contains(name, ":") {
		return []string{`ClusterTrustBundle without signer name must not have ":" in its name`}
	}
	if signer != "" {
		prefix := strings.ReplaceAll(signer, "/", ":") + ":"
		var prefixed bool
		if name, prefixed = strings.CutPrefix(name, prefix); !prefixed {
			return []string{fmt.Sprintf("ClusterTrustBundle for signerName %s must be named with prefix %s", signer, prefix)}
		}
	}
	return apivalidation.NameIsDNSSubdomain(name, isPrefix)
}

// SignerAnnotations checks what a Pod passes on to the signer of its certificate.
func SignerAnnotations(e *kind.Errors, at *field.Path, annotations map[string]string) {
	for key := range annotations {
		e.Add(validation.IsDomainPrefixedKey(at, strings.ToLower(key))...)
	}
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		e.Add(field.TooLong(at, "", apivalidation.TotalAnnotationSizeLimitB))
	}
}

func trustBundleProjection(e *kind.Errors, at *field.Path, p *corev1.ClusterTrustBundleProjection) {
	switch {
	case p.Name != nil && p.SignerName != nil:
		e.Invalid(at, p, "only one of name and signerName may be used")
	case p.Name != nil:
		if *p.Name == "" {
			e.Required(at.Child("name"), "must be a valid object name")
		}
		signer := strings.ReplaceAll((*p.Name)[:max(0, strings.LastIndexByte(*p.Name, ':'))], ":", "/")
		for _, fault := range TrustBundleName(signer, *p.Name, false) {
			e.Invalid(at.Child("name"), *p.Name, "not a valid clustertrustbundlename: "+fault)
		}
		if p.LabelSelector != nil {
			e.Invalid(at.Child("labelSelector"), p.LabelSelector, "labelSelector must be unset if name is specified")
		}
	case p.SignerName != nil:
		if *p.SignerName == "" {
			e.Required(at.Child("signerName"), "must be a valid signer name")
		}
		SignerName(e, at.Child("signerName"), *p.SignerName)
		LabelSelector(e, at.Child("labelSelector"), p.LabelSelector)
	default:
		e.Required(at, "either name or signerName must be specified")
	}
	required(e, at, "path", p.Path, projectedPath)
}

func certificateProjection(e *kind.Errors, at *field.Path, p *corev1.PodCertificateProjection) {
	SignerName(e, at.Child("signerName"), p.SignerName)
	SignerAnnotations(e, at.Child("userAnnotations"), p.UserAnnotations)
	kind.OneOf(e, at.Child("keyType"), p.KeyType, "RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")
	ifSet(e, at, "maxExpirationSeconds", p.MaxExpirationSeconds, func(seconds int32) []string {
		const detail = "if provided, maxExpirationSeconds must be %s %d"
		most := MaxCertificateSeconds(p.SignerName)
		return append(unless(seconds >= MinCertificateSeconds, fmt.Sprintf(detail, ">=", MinCertificateSeconds)), unless(seconds <= most, fmt.Sprintf(detail, "<=", most))...)
	})
	optional(e, at, "credentialBundlePath", p.CredentialBundlePath, projectedPath)
	optional(e, at, "keyPath", p.KeyPath, projectedPath)
	optional(e, at, "certificateChainPath", p.CertificateChainPath, projectedPath)
	if len(certificateFiles(p)) == 0 {
		e.Required(at, "specify at least one of credentialBundlePath, keyPath, and certificateChainPath")
	}
}

func certificateFiles(p *corev1.PodCertificateProjection) []file {
	return slices.DeleteFunc([]file{
		{p.CertificateChainPath, "PodCertificate chain"}, {p.KeyPath, "PodCertificate key"}, {p.CredentialBundlePath, "PodCertificate credential bundle"},
	}, func(f file) bool { return f.path == "" })
}
