package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// StatusUpdate checks a write to a Pod's status.
func StatusUpdate(e *kind.Errors, pod, old *corev1.Pod) {
	c := &checker{Errors: e}
	c.podMetadata(&pod.ObjectMeta, &pod.Spec)
	c.settle(func(c *checker) { c.podMetadata(&old.ObjectMeta, &old.Spec) })
	fixedAnnotations(e, pod.Annotations, old.Annotations)

	at, status, was := field.NewPath("status"), &pod.Status, &old.Status
	conditions(e, at, status.Conditions)
	if status.NominatedNodeName != was.NominatedNodeName {
		optional(e, at, "nominatedNodeName", status.NominatedNodeName, validation.IsDNS1123Subdomain)
	}
	formatted(e, at, "observedGeneration", status.ObservedGeneration, nonNegativeInteger)
	if status.QOSClass != was.QOSClass {
		e.Immutable(at.Child("qosClass"), status.QOSClass, was.QOSClass)
	}

	policy := old.Spec.RestartPolicy
	containerStates(e, at, "containerStatuses", status.ContainerStatuses, was.ContainerStatuses, policy, nil)
	containerStates(e, at, "initContainerStatuses", status.InitContainerStatuses, was.InitContainerStatuses, policy, old.Spec.InitContainers)
	containerStates(e, at, "ephemeralContainerStatuses", status.EphemeralContainerStatuses, was.EphemeralContainerStatuses, corev1.RestartPolicyNever, nil)
	if len(status.ResourceClaimStatuses) > 0 {
		claimStatuses(e, at.Child("resourceClaimStatuses"), status.ResourceClaimStatuses, pod.Spec.ResourceClaims)
	}
	if !slices.Equal(status.PodIPs, was.PodIPs) {
		addresses(e, at.Child("podIPs"), status.PodIPs)
	}
	if len(status.HostIPs) > 0 && status.HostIP != status.HostIPs[0].IP {
		e.Invalid(at.Child("hostIPs").Index(0).Child("ip"), status.HostIPs[0].IP, "must be equal to `hostIP`")
	}
	if !slices.Equal(status.HostIPs, was.HostIPs) {
		addresses(e, at.Child("hostIPs"), status.HostIPs)
	}
}

func nonNegativeInteger(n int64) []string { return unless(n >= 0, "must be a non-negative integer") }

func conditions(e *kind.Errors, status *field.Path, list []corev1.PodCondition) {
	for i := range list {
		switch c := &list[i]; c.Type {
		case corev1.PodScheduled, corev1.PodReady, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReadyToStartContainers:
		default:
			formatted(e, status.Child("conditions").Index(i), "Type", string(c.Type), content.IsLabelKey)
		}
		if generation := list[i].ObservedGeneration; generation < 0 {
			formatted(e, status.Child("conditions").Index(i), "observedGeneration", generation, nonNegativeInteger)
		}
	}
}

// containerStates refuses to revive a container that has ended for good. The sidecars among initContainers always restart.
func containerStates(e *kind.Errors, status *field.Path, list string, statuses, old []corev1.ContainerStatus, policy corev1.RestartPolicy, initContainers []corev1.Container) {
	ended := seen[string]{}
	for i := range old {
		if end := old[i].State.Terminated; end != nil && policy != corev1.RestartPolicyAlways && (end.ExitCode == 0 || policy != corev1.RestartPolicyOnFailure) {
			ended[old[i].Name] = true
		}
	}
	for i := range initContainers {
		if IsSidecar(&initContainers[i]) {
			delete(ended, initContainers[i].Name)
		}
	}
	for i := range statuses {
		s := &statuses[i]
		if ended[s.Name] && s.State.Terminated == nil {
			e.Forbidden(status.Child(list).Index(i).Child("state"), "may not be transitioned to non-terminated state")
		}
		if s.User != nil && s.User.Linux != nil {
			linuxUser(e, status.Child(list).Index(i).Child("user", "linux"), s.User.Linux)
		}
	}
}

func linuxUser(e *kind.Errors, at *field.Path, user *corev1.LinuxContainerUser) {
	formatted(e, at, "uid", user.UID, validation.IsValidUserID)
	formatted(e, at, "gid", user.GID, validation.IsValidGroupID)
	for i, group := range user.SupplementalGroups {
		e.Invalid(at.Child("supplementalGroups").Index(i), group, validation.IsValidGroupID(group)...)
	}
}

func claimStatuses(e *kind.Errors, list *field.Path, statuses []corev1.PodResourceClaimStatus, claims []corev1.PodResourceClaim) {
	known, reported := seen[string]{}, seen[string]{}
	for _, claim := range claims {
		known[claim.Name] = true
	}
	for i, status := range statuses {
		at := list.Index(i)
		if !known[status.Name] {
			e.Invalid(at.Child("name"), status.Name, "must match the name of an entry in `spec.resourceClaims`")
		}
		if reported.again(status.Name) {
			e.Duplicate(at.Child("name"), status.Name)
		}
		ifSet(e, at, "name", status.ResourceClaimName, validation.IsDNS1123Subdomain)
	}
}

// addresses allows one address of each family.
func addresses[A corev1.PodIP | corev1.HostIP](e *kind.Errors, at *field.Path, list []A) {
	ips := make([]string, len(list))
	for i, address := range list {
		ips[i] = corev1.PodIP(address).IP
		legacyIP(e, at.Index(i), ips[i])
	}
	if len(ips) < 2 {
		return
	}
	dualStack, err := netutils.IsDualStackIPStrings(ips)
	if err != nil {
		e.Add(field.InternalError(at, fmt.Errorf("failed to check for dual stack with error:%w", err)))
	}
	if !dualStack || len(ips) > 2 {
		e.Invalid(at, list, "may specify no more than one IP for each IP family")
	}
}
