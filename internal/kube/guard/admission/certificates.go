package admission

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/guard/auth/signers"
)

type signingRequest = certificatesv1.CertificateSigningRequest

// certificateApproval lets only a signer's approvers approve or deny its requests.
func certificateApproval(s *server) plugin {
	return plugin{validate: []step{onUpdate("approval", func(ctx context.Context, a admission.Attributes, _, old *signingRequest) error {
		return s.checkSigner(ctx, a.GetUserInfo(), "approve", old.Spec.SignerName)
	})}}
}

// certificateSigning lets only the signer issue a certificate, or say that it failed.
func certificateSigning(s *server) plugin {
	return plugin{validate: []step{onUpdate("status", func(ctx context.Context, a admission.Attributes, csr, old *signingRequest) error {
		if equality.Semantic.DeepEqual(csr.Status, old.Status) {
			return nil
		}
		return s.checkSigner(ctx, a.GetUserInfo(), "sign", old.Spec.SignerName)
	})}}
}

func (s *server) checkSigner(ctx context.Context, who user.Info, verb, signer string) error {
	if !signers.MayActFor(ctx, s.Authorizer, who, verb, signer) {
		return fmt.Errorf("user not permitted to %s requests with signerName %q", verb, signer)
	}
	return nil
}

// certificateSubjectRestriction refuses to ask for a client certificate that no role could ever take back.
func certificateSubjectRestriction(*server) plugin {
	return plugin{validate: []step{onCreate(func(_ context.Context, csr *signingRequest) error {
		if csr.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
			return nil
		}
		request, err := parseSigningRequest(csr)
		if err != nil {
			return fmt.Errorf("failed to parse CSR: %w", err)
		}
		if slices.Contains(request.Subject.Organization, user.SystemPrivilegedGroup) {
			return fmt.Errorf("use of %s signer with %s group is not allowed", csr.Spec.SignerName, user.SystemPrivilegedGroup)
		}
		return nil
	})}}
}

func parseSigningRequest(csr *signingRequest) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return nil, errors.New("PEM block type must be CERTIFICATE REQUEST")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}
