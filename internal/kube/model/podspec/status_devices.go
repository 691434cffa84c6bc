package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// extendedClaim checks the claim that the scheduler made for the containers' extended resources.
func extendedClaim(e *kind.Errors, at *field.Path, claim *corev1.PodExtendedResourceClaimStatus, spec *corev1.PodSpec) {
	list, mapped := at.Child("requestMappings"), seen[corev1.ContainerExtendedResourceRequest]{}
	if len(claim.RequestMappings) == 0 {
		e.Required(list, "at least one request mapping is required")
	}
	containers := containerIndex{list: slices.Concat(spec.InitContainers, spec.Containers)}
	for i, m := range claim.RequestMappings {
		item := list.Index(i)
		if c := containers.named(m.ContainerName); c == nil {
			e.Invalid(item.Child("containerName"), m.ContainerName, "must match the name of an entry in spec.initContainers.name or spec.containers.name")
		} else if _, requested := c.Resources.Requests[corev1.ResourceName(m.ResourceName)]; !requested {
			e.Invalid(item.Child("resourceName"), m.ResourceName,
				"must match the extended resource name of an entry in spec.initContainers.resources.requests or spec.containers.resources.requests")
		}
		formatted(e, at, "requestName", m.RequestName, validation.IsDNS1123Label)
		if mapped.again(m) {
			e.Duplicate(item.Child("containerName"), m.ContainerName)
			e.Duplicate(item.Child("resourceName"), m.ResourceName)
			e.Duplicate(item.Child("requestName"), m.RequestName)
		}
	}
	required(e, at, "resourceClaimName", claim.ResourceClaimName, validation.IsDNS1123Subdomain)
}

// deviceHealth checks what a kubelet says of a container's devices. container is nil if the Pod has none of that name.
func deviceHealth(e *kind.Errors, list *field.Path, statuses []corev1.ResourceStatus, container *corev1.Container, extended *corev1.PodExtendedResourceClaimStatus) {
	for i, status := range statuses {
		if container != nil {
			formatted(e, list.Index(i), "name", status.Name, func(name corev1.ResourceName) []string { return usedResource(name, container, extended) })
		}
		ids := seen[corev1.ResourceID]{}
		for j, device := range status.Resources {
			at := list.Index(i).Child("resources").Index(j)
			kind.OneOf(e, at.Child("health"), device.Health, corev1.ResourceHealthStatusHealthy, corev1.ResourceHealthStatusUnhealthy, corev1.ResourceHealthStatusUnknown)
			if message := device.Message; message != nil && *message == "" {
				e.Required(at.Child("message"), "must be non-empty if specified")
			} else if message != nil {
				atMostBytes(e, at.Child("message"), *message, corev1.ResourceHealthMessageMaxLength)
			}
			if ids.again(device.ResourceID) {
				e.Duplicate(at.Child("resourceID"), device.ResourceID)
			}
		}
	}
}

// usedResource wants one of a container's requests, or one of its claims as claim:NAME or claim:NAME/REQUEST.
func usedResource(name corev1.ResourceName, c *corev1.Container, extended *corev1.PodExtendedResourceClaimStatus) []string {
	claim, isClaim := strings.CutPrefix(string(name), "claim:")
	if !isClaim {
		_, requested := c.Resources.Requests[name]
		return unless(requested, "must match one of the container's resource requests")
	}
	used := slices.ContainsFunc(c.Resources.Claims, func(use corev1.ResourceClaim) bool { return claim == strings.TrimSuffix(use.Name+"/"+use.Request, "/") })
	if !level.AtLeast(37) {
		return unless(used, "must match one of the container's resource claims in a format 'claim:<claimName>/<request>' or 'claim:<claimName>' if request is empty")
	}
	used = used || extended != nil && slices.ContainsFunc(extended.RequestMappings, func(m corev1.ContainerExtendedResourceRequest) bool {
		amount := c.Resources.Requests[corev1.ResourceName(m.ResourceName)]
		return m.ContainerName == c.Name && claim == extended.ResourceClaimName+"/"+m.RequestName && !amount.IsZero()
	})
	return unless(used, "must match one of the container's resource claims as 'claim:<claimName>/<requestName>' "+
		"when container.resources.claims[*].request is set or 'claim:<claimName>' when it is empty")
}
