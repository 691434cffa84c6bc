package builtin

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/auth/signers"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type podCertificate = certificatesv1.PodCertificateRequest

func podCertificateRequests(access *auth.Access) *kind.Resource {
	about := doc[certificatesv1.PodCertificateRequestSpec]
	pod := func(c *podCertificate) string { return c.Spec.PodName }
	node := func(c *podCertificate) string { return string(c.Spec.NodeName) }
	signer := func(c *podCertificate) string { return c.Spec.SignerName }
	return kind.Single(kind.Spec[*podCertificate]{
		GroupVersion: certificatesv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "podcertificaterequests", Namespaced: true},
		Traits:       kind.Traits{RequireResourceVersion: true, NoNamespaceField: true},
		Default:      func(c *podCertificate) { kind.Fill(&c.Spec.MaxExpirationSeconds, 24*60*60) },
		Rules:        rulesWithStatus(validatePodCertificate, nil),
		Fields:       map[string]func(*podCertificate) string{"spec.podName": pod, "spec.nodeName": node, "spec.signerName": signer},
		Table: kind.Columns(
			kind.Name[*podCertificate](),
			kind.Text("PodName", pod).About(about("podName")),
			kind.Text("ServiceAccountName", func(c *podCertificate) string { return c.Spec.ServiceAccountName }).About(about("serviceAccountName")),
			kind.Text("NodeName", node).About(about("nodeName")),
			kind.Text("SignerName", signer).About(about("signerName")),
			kind.Text("State", func(c *podCertificate) string { return cmp.Or(certificateOutcome(c), "Pending") }).About("Is the request Pending, Issued, Denied, or Failed?"),
			kind.Text("UnverifiedUserAnnotations", func(c *podCertificate) string { return labels.FormatLabels(c.Spec.UnverifiedUserAnnotations) }).
				About(about("unverifiedUserAnnotations")),
		),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[*podCertificate]{
			Guard: func(r *kind.Request, c, old *podCertificate) error {
				if name := old.Spec.SignerName; !same(c.Status, old.Status) && !signers.MayActFor(r, access.Authorizer(), r.User, "sign", name) {
					return forbidField(c, specPath.Child("signerName"), fmt.Sprintf(`User %q is not permitted to "sign" for signer %q`, r.User.GetName(), name))
				}
				return nil
			},
			Prepare:  keepSpecAndMetadata[*podCertificate],
			Validate: validatePodCertificateStatus,
			Ignores:  []string{"metadata", "spec"},
		})},
	})
}

func validatePodCertificate(e *kind.Errors, c, old *podCertificate) {
	const maxUIDBytes = 128
	spec := &c.Spec
	if old != nil {
		e.Immutable(specPath, *spec, old.Spec)
		return
	}
	podspec.SignerName(e, specPath.Child("signerName"), spec.SignerName)
	podspec.SignerAnnotations(e, specPath.Child("unverifiedUserAnnotations"), spec.UnverifiedUserAnnotations)
	checkParty := func(party, name string, uid types.UID) {
		checkFormat(e, specPath.Child(party+"Name"), name, validation.IsDNS1123Subdomain)
		if uid == "" {
			e.Invalid(specPath.Child(party+"UID"), uid, "must not be empty")
		}
		checkLength(e, specPath.Child(party+"UID"), string(uid), maxUIDBytes)
	}
	checkParty("pod", spec.PodName, spec.PodUID)
	checkParty("serviceAccount", spec.ServiceAccountName, spec.ServiceAccountUID)
	checkParty("node", string(spec.NodeName), spec.NodeUID)
	if seconds, most := *spec.MaxExpirationSeconds, podspec.MaxCertificateSeconds(spec.SignerName); seconds < podspec.MinCertificateSeconds || seconds > most {
		e.Invalid(specPath.Child("maxExpirationSeconds"), seconds, fmt.Sprintf("must be in the range [%d, %d]", podspec.MinCertificateSeconds, most))
	}
	checkStubRequest(e, spec.StubPKCS10Request)
}

// checkStubRequest checks the PKCS#10 request by which a kubelet names a key and proves that it has it.
func checkStubRequest(e *kind.Errors, der []byte) {
	const maxRequestBytes = 10 << 10
	at := specPath.Child("stubPKCS10Request")
	if len(der) == 0 {
		e.Invalid(specPath, field.OmitValueType{}, "exactly one of (stubPKCS10Request) or (pkixPublicKey, proofOfPossession) must be set")
		return
	}
	if len(der) > maxRequestBytes {
		e.Add(field.TooLong(at, "", maxRequestBytes))
		return
	}
	stub, err := x509.ParseCertificateRequest(der)
	if err != nil {
		e.Invalid(at, field.OmitValueType{}, "must be a valid PKCS#10 CSR")
		return
	}
	switch key := stub.PublicKey.(type) {
	case ed25519.PublicKey:
	case *ecdsa.PublicKey:
		if curve := key.Params().Name; !slices.Contains([]string{"P-256", "P-384", "P-521"}, curve) {
			e.Invalid(at, "curve "+curve, "elliptic public keys must use curve P256, P384, or P521")
			return
		}
	case *rsa.PublicKey:
		if bits := key.Size() * 8; bits != 3072 && bits != 4096 {
			e.Invalid(at, fmt.Sprintf("%d-bit modulus", bits), "RSA keys must have modulus size 3072 or 4096")
			return
		}
	default:
		e.Invalid(at, field.OmitValueType{}, "unknown public key type; supported types are Ed25519, ECDSA, and RSA")
		return
	}
	if stub.CheckSignature() != nil {
		e.Invalid(at, field.OmitValueType{}, "invalid signature")
	}
}
