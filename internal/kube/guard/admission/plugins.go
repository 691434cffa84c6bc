package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// builders has the plugins of all levels. Which of them a level has, their order and its default ones are in package level.
var builders = map[string]func(*server) plugin{
	"AlwaysAdmit":                          inert,
	"AlwaysDeny":                           alwaysDeny,
	"AlwaysPullImages":                     alwaysPullImages,
	"CertificateApproval":                  certificateApproval,
	"CertificateSigning":                   certificateSigning,
	"CertificateSubjectRestriction":        certificateSubjectRestriction,
	"ClusterTrustBundleAttest":             clusterTrustBundleAttest,
	"DefaultIngressClass":                  defaultIngressClass,
	"DefaultStorageClass":                  defaultStorageClass,
	"DefaultTolerationSeconds":             defaultTolerationSeconds,
	"DenyServiceExternalIPs":               denyServiceExternalIPs,
	"EventRateLimit":                       eventRateLimit,
	"ExtendedResourceToleration":           extendedResourceToleration,
	"ImagePolicyWebhook":                   imagePolicyWebhook,
	"JobValidation":                        inert,
	"LimitPodHardAntiAffinityTopology":     limitHardAntiAffinity,
	"LimitRanger":                          limitRanger,
	"MutatingAdmissionPolicy":              mutatingPolicies,
	"MutatingAdmissionWebhook":             mutatingWebhooks,
	"NamespaceAutoProvision":               namespaceAutoProvision,
	"NamespaceExists":                      namespaceExists,
	"NamespaceLifecycle":                   namespaceLifecycle,
	"NodeDeclaredFeatureValidator":         nodeDeclaredFeatures,
	"NodeRestriction":                      nodeRestriction,
	"OwnerReferencesPermissionEnforcement": ownerReferences,
	"PersistentVolumeClaimResize":          persistentVolumeClaimResize,
	"PodGroupProtection":                   inert,
	"PodGroupWorkloadExists":               inert,
	"PodNodeSelector":                      podNodeSelector,
	"PodResizeValidator":                   podResize,
	"PodSecurity":                          podSecurity,
	"PodTolerationRestriction":             podTolerationRestriction,
	"PodTopologyLabels":                    podTopologyLabels,
	"Priority":                             priority,
	"ResourceQuota":                        resourceQuota,
	"RuntimeClass":                         runtimeClass,
	"ServiceAccount":                       serviceAccount,
	"StorageObjectInUseProtection":         storageObjectInUseProtection,
	"TaintNodesByCondition":                taintNodesByCondition,
	"ValidatingAdmissionPolicy":            validatingPolicies,
	"ValidatingAdmissionWebhook":           validatingWebhooks,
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
