package builtin

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type trustBundle = certificatesv1.ClusterTrustBundle

func clusterTrustBundles() *kind.Resource {
	return withBeta[*certificatesv1beta1.ClusterTrustBundle]("v1beta1", kind.Spec[*trustBundle]{
		GroupVersion: certificatesv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "clustertrustbundles"},
		// What else a name must be depends on the signer.
		Traits: kind.Traits{RequireResourceVersion: true, ValidName: nameIsPathSegment},
		Rules:  kind.Rules[*trustBundle]{Validate: validateTrustBundle},
		Fields: map[string]func(*trustBundle) string{"spec.signerName": func(b *trustBundle) string { return b.Spec.SignerName }},
		Table: kind.Columns(
			kind.Name[*trustBundle](),
			kind.Text("SignerName", func(b *trustBundle) string { return orNone(b.Spec.SignerName) }).
				About(cmp.Or(doc[certificatesv1.ClusterTrustBundleSpec]("signerName"), doc[certificatesv1beta1.ClusterTrustBundleSpec]("signerName"))),
		),
	})
}

func validateTrustBundle(e *kind.Errors, b, old *trustBundle) {
	signer := b.Spec.SignerName
	if b.GenerateName != "" {
		e.Invalid(metadataPath.Child("generateName"), b.GenerateName, podspec.TrustBundleName(signer, b.GenerateName, true)...)
	}
	if b.Name != "" {
		e.Invalid(metadataPath.Child("name"), b.Name, podspec.TrustBundleName(signer, b.Name, false)...)
	}
	if signer != "" {
		podspec.SignerName(e, specPath.Child("signerName"), signer)
	}
	if old != nil {
		e.Immutable(specPath.Child("signerName"), signer, old.Spec.SignerName)
	}
	// A later Go may refuse a certificate that is stored already.
	if old == nil || b.Spec.TrustBundle != old.Spec.TrustBundle {
		checkTrustAnchors(e, specPath.Child("trustBundle"), b.Spec.TrustBundle)
	}
}

func checkTrustAnchors(e *kind.Errors, at *field.Path, bundle string) {
	const maxBundleBytes = 1 << 20
	if len(bundle) > maxBundleBytes {
		checkLength(e, at, bundle, maxBundleBytes)
		return
	}
	var faults []string
	places, entry := map[string][]int{}, 0
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if fault := anchorFault(block); fault != "" {
			faults = append(faults, fmt.Sprintf("entry %d %s", entry, fault))
		}
		places[string(block.Bytes)] = append(places[string(block.Bytes)], entry)
		entry++
	}
	if entry == 0 {
		faults = []string{"at least one trust anchor must be provided"}
	}
	if len(faults) == 0 {
		for _, entries := range places {
			if len(entries) > 1 {
				faults = append(faults, fmt.Sprintf("duplicate trust anchor (indices %v)", entries))
			}
		}
	}
	e.Invalid(at, "<value omitted>", faults...)
}

func anchorFault(block *pem.Block) string {
	switch certificate, err := x509.ParseCertificate(block.Bytes); {
	case block.Type != "CERTIFICATE":
		return "has bad block type: " + block.Type
	case len(block.Headers) > 0:
		return "has PEM block headers"
	case err != nil:
		return "does not parse as X.509"
	case !certificate.IsCA:
		return "does not have the CA bit set"
	}
	return ""
}
