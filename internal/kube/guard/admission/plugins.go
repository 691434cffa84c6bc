package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type entry struct {
	name      string
	byDefault bool
	build     func(*server) plugin
}

// lifetimes has the first and the last level of each plugin that not all levels have.
var lifetimes = map[string][2]level.Level{
	"NodeDeclaredFeatureValidator": {35, level.Newest},
	"PodGroupProtection":           {36, level.Newest},
	"PodResizeValidator":           {36, level.Newest},
	"PodGroupWorkloadExists":       {36, 36},
	"JobValidation":                {36, 36},
}

func (e entry) existsAt(l level.Level) bool {
	lifetime, limited := lifetimes[e.name]
	return !limited || lifetime[0] <= l && l <= lifetime[1]
}

// plugins are those of kube-apiserver, in the order in which they run.
var plugins = []entry{
	{"AlwaysAdmit", false, inert},
	{"NamespaceAutoProvision", false, namespaceAutoProvision},
	{"NamespaceLifecycle", true, namespaceLifecycle},
	{"NamespaceExists", false, namespaceExists},
	{"LimitPodHardAntiAffinityTopology", false, limitHardAntiAffinity},
	{"LimitRanger", true, limitRanger},
	{"ServiceAccount", true, serviceAccount},
	{"NodeRestriction", false, nodeRestriction},
	{"TaintNodesByCondition", true, taintNodesByCondition},
	{"AlwaysPullImages", false, alwaysPullImages},
	{"ImagePolicyWebhook", false, imagePolicyWebhook},
	{"PodSecurity", true, podSecurity},
	{"PodNodeSelector", false, podNodeSelector},
	{"Priority", true, priority},
	{"DefaultTolerationSeconds", true, defaultTolerationSeconds},
	{"PodTolerationRestriction", false, podTolerationRestriction},
	{"EventRateLimit", false, eventRateLimit},
	{"ExtendedResourceToleration", false, extendedResourceToleration},
	{"DefaultStorageClass", true, defaultStorageClass},
	{"StorageObjectInUseProtection", true, storageObjectInUseProtection},
	{"PodGroupProtection", true, inert},
	{"OwnerReferencesPermissionEnforcement", false, ownerReferences},
	{"PersistentVolumeClaimResize", true, persistentVolumeClaimResize},
	{"RuntimeClass", true, runtimeClass},
	{"CertificateApproval", true, certificateApproval},
	{"CertificateSigning", true, certificateSigning},
	{"ClusterTrustBundleAttest", true, clusterTrustBundleAttest},
	{"CertificateSubjectRestriction", true, certificateSubjectRestriction},
	{"DefaultIngressClass", true, defaultIngressClass},
	{"DenyServiceExternalIPs", false, denyServiceExternalIPs},
	{"PodTopologyLabels", true, podTopologyLabels},
	{"PodGroupWorkloadExists", true, inert},
	{"NodeDeclaredFeatureValidator", true, nodeDeclaredFeatures},
	{"JobValidation", true, inert},
	{"PodResizeValidator", true, podResize},
	{"MutatingAdmissionPolicy", true, mutatingPolicies},
	{"MutatingAdmissionWebhook", true, mutatingWebhooks},
	{"ValidatingAdmissionPolicy", true, validatingPolicies},
	{"ValidatingAdmissionWebhook", true, validatingWebhooks},
	{"ResourceQuota", true, resourceQuota},
	{"AlwaysDeny", false, alwaysDeny},
}

// inert is a plugin that does nothing, or acts only under a feature gate that Keelson can't switch on.
func inert(*server) plugin { return plugin{} }

func resourceQuota(s *server) plugin {
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		return s.Quotas.Admit(ctx, a, s.limited)
	}}}
}

// onCreate makes a step of a rule for new objects of one built-in kind.
func onCreate[T kind.Object](rule func(ctx context.Context, obj T) error) step {
	return func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		obj, ok := a.GetObject().(T)
		if !ok || a.GetOperation() != admission.Create || a.GetSubresource() != "" {
			return nil
		}
		return refusal(a, rule(ctx, obj))
	}
}

// onUpdate makes a step of a rule for updates of one built-in kind through a subresource, or through none.
func onUpdate[T kind.Object](subresource string, rule func(ctx context.Context, a admission.Attributes, obj, old T) error) step {
	return func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		obj, ok := a.GetObject().(T)
		if !ok || a.GetOperation() != admission.Update || a.GetSubresource() != subresource {
			return nil
		}
		return refusal(a, rule(ctx, a, obj, a.GetOldObject().(T)))
	}
}

// onWrite makes the steps of a rule for objects that are created or updated.
func onWrite[T kind.Object](rule func(ctx context.Context, obj T) error) []step {
	return []step{onCreate(rule), onUpdate("", func(ctx context.Context, _ admission.Attributes, obj, _ T) error { return rule(ctx, obj) })}
}

// refusal makes a rule's own words a Forbidden, and leaves an API error as it is.
func refusal(a admission.Attributes, err error) error {
	if _, isStatus := err.(apierrors.APIStatus); err == nil || isStatus {
		return err
	}
	return admission.NewForbidden(a, err)
}

func coreResource(name string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(name)
}
