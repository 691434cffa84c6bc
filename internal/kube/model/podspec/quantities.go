package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

var (
	containerResources = []corev1.ResourceName{"cpu", "memory", "ephemeral-storage"}
	countedResources   = []corev1.ResourceName{
		"pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps",
		"persistentvolumeclaims", "services.nodeports", "services.loadbalancers",
	}
	measuredResources = []corev1.ResourceName{
		"cpu", "memory", "ephemeral-storage", "storage",
		"requests.cpu", "requests.memory", "requests.ephemeral-storage", "requests.storage",
		"limits.cpu", "limits.memory", "limits.ephemeral-storage",
	}
)

// IsHugePages reports whether a resource is a size of huge page.
func IsHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsNative reports whether Kubernetes itself defines a resource.
func IsNative(name corev1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// IsExtended reports whether a resource is a third party's, with a name that a quota can refer to.
func IsExtended(name corev1.ResourceName) bool {
	const inQuota = corev1.DefaultResourceRequestsPrefix
	return !IsNative(name) && !strings.HasPrefix(string(name), inQuota) && len(content.IsLabelKey(inQuota+string(name))) == 0
}

func isCPUOrMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

func isPodLevel(name corev1.ResourceName) bool { return isCPUOrMemory(name) || IsHugePages(name) }

// ResourceName checks the name of any resource.
func ResourceName(e *kind.Errors, at *field.Path, name corev1.ResourceName) {
	if slices.Contains(measuredResources, name) || slices.Contains(countedResources, name) {
		return
	}
	if details := content.IsLabelKey(string(name)); len(details) > 0 {
		e.Invalid(at, name, details...)
	} else if !strings.Contains(string(name), "/") && !IsHugePages(name) && !strings.HasPrefix(string(name), corev1.ResourceRequestsHugePagesPrefix) {
		e.Invalid(at, name, "must be a standard resource type or fully qualified")
	}
}

// ContainerResourceName checks the name of a resource that a container can ask for.
func ContainerResourceName(e *kind.Errors, at *field.Path, name corev1.ResourceName) {
	ResourceName(e, at, name)
	if !strings.Contains(string(name), "/") {
		if !slices.Contains(containerResources, name) && !IsHugePages(name) {
			e.Invalid(at, name, "must be a standard resource for containers")
		}
	} else if !IsNative(name) && !IsExtended(name) {
		e.Invalid(at, name, "doesn't follow extended resource name standard")
	}
}

// NonNegativeQuantity reports a quantity below zero.
func NonNegativeQuantity(e *kind.Errors, at *field.Path, q resource.Quantity) {
	if q.Sign() < 0 {
		e.Invalid(at, q.String(), "must be greater than or equal to 0")
	}
}

// Quantity checks an amount of a resource: not negative, and whole if the resource is counted.
func Quantity(e *kind.Errors, at *field.Path, name corev1.ResourceName, q resource.Quantity) {
	NonNegativeQuantity(e, at, q)
	if (slices.Contains(countedResources, name) || IsExtended(name)) && q.MilliValue()%1000 != 0 {
		e.Invalid(at, q, "must be an integer")
	}
}
