package admission

import (
	"context"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/guard/auth/signers"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// clusterTrustBundleAttest lets only those who may attest for a signer publish its roots.
func clusterTrustBundleAttest(s *server) plugin {
	if !level.Enabled("ClusterTrustBundle") {
		return plugin{}
	}
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		if a.GetResource().GroupResource() != certificatesv1.Resource("clustertrustbundles") || a.GetObject() == nil {
			return nil
		}
		if old, ok := a.GetOldObject().(kind.Object); ok && onlyCollectionChanged(a.GetObject().(kind.Object), old) {
			return nil
		}
		stable, err := o.GetObjectConvertor().ConvertToVersion(a.GetObject(), certificatesv1.SchemeGroupVersion)
		if err != nil {
			return err
		}
		signer := stable.(*certificatesv1.ClusterTrustBundle).Spec.SignerName
		if signer == "" || signers.MayActFor(ctx, s.Authorizer, a.GetUserInfo(), "attest", signer) {
			return nil
		}
		return admission.NewForbidden(a, fmt.Errorf("user not permitted to attest for signerName %q", signer))
	}}}
}

// onlyCollectionChanged is true of the garbage collector's writes.
func onlyCollectionChanged(obj, old kind.Object) bool {
	obj = kind.Copy(obj)
	obj.SetOwnerReferences(old.GetOwnerReferences())
	obj.SetFinalizers(old.GetFinalizers())
	obj.SetManagedFields(old.GetManagedFields())
	return equality.Semantic.DeepEqual(obj, old)
}
