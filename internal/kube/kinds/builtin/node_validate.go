package builtin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func validateNode(e *kind.Errors, n, old *corev1.Node) {
	validateNodeAnnotations(e, n.Annotations)
	checkTaints(e, metadataPath.Child("taints"), n.Spec.Taints)
	for name, quantity := range n.Status.Capacity {
		podspec.Quantity(e, statusPath.Child("capacity", string(name)), name, quantity)
	}
	for name, quantity := range n.Status.Allocatable {
		podspec.Quantity(e, statusPath.Child("allocatable", string(name)), name, quantity)
	}
	if swap := n.Status.NodeInfo.Swap; old == nil && swap != nil && swap.Capacity != nil && *swap.Capacity <= 0 {
		e.Invalid(metadataPath.Child("nodeSwapStatus", "capacity"), *swap.Capacity, "must be greater than zero")
	}
	validateDeclaredFeatures(e, n.Status.DeclaredFeatures)
	if old == nil || !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) { // They can't be mended, and a kubelet must go on reporting.
		validatePodCIDRs(e, n.Spec.PodCIDRs)
	}
	if old != nil {
		validateNodeUpdate(e, n, old)
	}
}

var featureName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z][[:alnum:]]*(/[[:alpha:]][[:alnum:]]*)*$`) })

func validateDeclaredFeatures(e *kind.Errors, features []string) {
	for i, name := range features {
		at := statusPath.Child("declaredFeatures").Index(i)
		if len(name) > validation.DNS1123SubdomainMaxLength {
			e.Invalid(at, name, fmt.Sprintf("invalid feature name %q: must be no more than %d characters", name, validation.DNS1123SubdomainMaxLength))
		} else if !featureName().MatchString(name) {
			e.Invalid(at, name, fmt.Sprintf("invalid feature name %q: must start with an UpperCamelCase segment, with subsequent segments separated by '/' "+
				"(e.g., MyFeature or MyFeature/mySubFeature), and contain only alphanumeric characters and slashes", name))
		}
		if i > 0 && name == features[i-1] {
			e.Duplicate(at, name)
		} else if i > 0 && name < features[i-1] {
			e.Invalid(at, name, "list must be sorted alphabetically")
		}
	}
}

func validatePodCIDRs(e *kind.Errors, cidrs []string) {
	at := specPath.Child("podCIDRs")
	for i, cidr := range cidrs {
		checkCIDR(e, at.Index(i), cidr)
	}
	if len(cidrs) < 2 {
		return
	}
	dual, err := netutils.IsDualStackCIDRStrings(cidrs)
	if err != nil {
		e.Add(field.InternalError(at, fmt.Errorf("invalid PodCIDRs. failed to check with dual stack with error:%w", err)))
	}
	if !dual || len(cidrs) > 2 {
		e.Invalid(at, cidrs, "may specify no more than one CIDR for each IP family")
	}
}

func validateNodeUpdate(e *kind.Errors, n, old *corev1.Node) {
	addresses := sets.New[corev1.NodeAddress]()
	for i, address := range n.Status.Addresses {
		checkUnique(e, statusPath.Child("addresses").Index(i), address, addresses)
	}
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		e.Forbidden(specPath.Child("podCIDRs"), `node updates may not change podCIDR except from "" to valid`)
	}
	switch at := specPath.Child("providerID"); {
	case old.Spec.ProviderID == "" || n.Spec.ProviderID == old.Spec.ProviderID:
	case !level.AtLeast(37):
		e.Forbidden(at, `node updates may not change providerID except from "" to valid`)
	case n.Spec.ProviderID == "":
		e.Invalid(at, nil, "field cannot be cleared once set")
	default:
		e.Invalid(at, nil, "field cannot be modified once set")
	}
	if n.Spec.DoNotUseExternalID != old.Spec.DoNotUseExternalID {
		e.Forbidden(specPath.Child("externalID"), "may not be updated")
	}
}

func checkTaints(e *kind.Errors, at *field.Path, taints []corev1.Taint) {
	seen := sets.New[corev1.Taint]()
	for i, taint := range taints {
		at := at.Index(i)
		checkFormat(e, at.Child("key"), taint.Key, content.IsLabelKey)
		if faults := content.IsLabelValue(taint.Value); len(faults) > 0 {
			e.Invalid(at.Child("value"), taint.Value, strings.Join(faults, ";"))
		}
		requireOneOf(e, at.Child("effect"), taint.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen.Has(identity) {
			duplicate := field.Duplicate(at, taint)
			duplicate.Detail = "taints must be unique by key and effect pair"
			e.Add(duplicate)
		}
		seen.Insert(identity)
	}
}

// validateNodeAnnotations checks the annotations that held scheduling rules before there were fields for them.
func validateNodeAnnotations(e *kind.Errors, annotations map[string]string) {
	at := metadataPath.Child("annotations")
	if text := annotations[corev1.TaintsAnnotationKey]; text != "" {
		var taints []corev1.Taint
		if err := json.Unmarshal([]byte(text), &taints); err != nil {
			e.Invalid(at, corev1.TaintsAnnotationKey, err.Error())
		} else {
			checkTaints(e, at.Child(corev1.TaintsAnnotationKey), taints)
		}
	}
	if text := annotations[corev1.PreferAvoidPodsAnnotationKey]; text != "" {
		var avoid corev1.AvoidPods
		if err := json.Unmarshal([]byte(text), &avoid); err != nil {
			e.Invalid(at.Child("AvoidPods"), corev1.PreferAvoidPodsAnnotationKey, err.Error())
			return
		}
		for i, entry := range avoid.PreferAvoidPods {
			at := at.Child(corev1.PreferAvoidPodsAnnotationKey).Index(i).Child("PodSignature")
			if owner := entry.PodSignature.PodController; owner == nil {
				e.Required(at, "")
			} else if !ptr.Deref(owner.Controller, false) {
				e.Invalid(at.Child("PodController", "Controller"), false, "must point to a controller")
			}
		}
	}
}

func warnNode(n, _ *corev1.Node) (warnings []string) {
	if n.Spec.ConfigSource != nil { //nolint:staticcheck // Deprecated, and still served.
		warnings = append(warnings, "spec.configSource: the feature is removed")
	}
	if n.Spec.DoNotUseExternalID != "" {
		warnings = append(warnings, "spec.externalID: this field is deprecated, and is unused by Kubernetes")
	}
	for i, cidr := range n.Spec.PodCIDRs {
		warnings = append(warnings, warnCIDR(specPath.Child("podCIDRs").Index(i), cidr)...)
	}
	return warnings
}
