package podspec

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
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
		if status.NominatedNodeName != "" && old.Spec.NodeName != "" && level.Enabled("ClearingNominatedNodeNameAfterBinding") {
			e.Forbidden(at.Child("nominatedNodeName"), "may not be set on pods that are already bound to a node")
		}
	}
	formatted(e, at, "observedGeneration", status.ObservedGeneration, nonNegativeInteger)
	if status.QOSClass != was.QOSClass {
		e.Immutable(at.Child("qosClass"), status.QOSClass, was.QOSClass)
	}

	containerStates(e, pod, "containerStatuses", status.ContainerStatuses, was.ContainerStatuses, pod.Spec.Containers)
	containerStates(e, pod, "initContainerStatuses", status.InitContainerStatuses, was.InitContainerStatuses, pod.Spec.InitContainers)
	containerStates(e, pod, ephemeralStatuses, status.EphemeralContainerStatuses, was.EphemeralContainerStatuses, nil)
	if status.ExtendedResourceClaimStatus != nil {
		extendedClaim(e, at.Child("extendedResourceClaimStatus"), status.ExtendedResourceClaimStatus, &pod.Spec)
	}
	if len(status.ResourceClaimStatuses) > 0 {
		claimStatuses(e, at.Child("resourceClaimStatuses"), status.ResourceClaimStatuses, pod.Spec.ResourceClaims)
	}
	if !slices.Equal(status.PodIPs, was.PodIPs) {
		addresses(e, at.Child("podIPs"), status.PodIPs, was.PodIPs)
	}
	if len(status.HostIPs) > 0 && status.HostIP != status.HostIPs[0].IP {
		e.Invalid(at.Child("hostIPs").Index(0).Child("ip"), status.HostIPs[0].IP, "must be equal to `hostIP`")
	}
	if !slices.Equal(status.HostIPs, was.HostIPs) {
		addresses(e, at.Child("hostIPs"), status.HostIPs, was.HostIPs)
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

const ephemeralStatuses = "ephemeralContainerStatuses"

// containerStates checks one list of statuses, and refuses to revive a container that has ended for good.
func containerStates(e *kind.Errors, pod *corev1.Pod, list string, statuses, old []corev1.ContainerStatus, containers []corev1.Container) {
	at := func(i int) *field.Path { return field.NewPath("status", list).Index(i) }
	var ended map[string]int
	for i := range old {
		if old[i].State.Terminated != nil {
			if ended == nil {
				ended = map[string]int{}
			}
			ended[old[i].Name] = i
		}
	}
	index, allRestart := containerIndex{list: containers}, len(ended) > 0 && restartsAsAWhole(&pod.Spec)
	for i := range statuses {
		s := &statuses[i]
		if was, did := ended[s.Name]; did && s.State.Terminated == nil &&
			(list == ephemeralStatuses || !allRestart && !restarts(index.named(s.Name), pod.Spec.RestartPolicy, old[was].State.Terminated.ExitCode)) {
			e.Forbidden(at(was).Child("state"), "may not be transitioned to non-terminated state")
		}
		switch {
		case s.User == nil || s.User.Linux == nil:
		case isWindows(&pod.Spec):
			e.Forbidden(at(i).Child("user", "linux"), "cannot be set for a windows pod")
		default:
			linuxUser(e, at(i).Child("user", "linux"), s.User.Linux)
		}
		switch {
		case len(s.AllocatedResourcesStatus) == 0:
		case list == ephemeralStatuses:
			e.Forbidden(at(i).Child("allocatedResourcesStatus"), "must not be specified in container status")
		default:
			deviceHealth(e, at(i).Child("allocatedResourcesStatus"), s.AllocatedResourcesStatus, index.named(s.Name), pod.Status.ExtendedResourceClaimStatus)
		}
	}
}

func linuxUser(e *kind.Errors, at *field.Path, user *corev1.LinuxContainerUser) {
	formatted(e, at, "uid", user.UID, func(uid int64) []string {
		most := level.Since[int64](37, math.MaxUint32, math.MaxInt32)
		if 0 <= uid && uid <= most {
			return nil
		}
		return []string{fmt.Sprintf("must be between 0 and %d, inclusive", most)}
	})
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
		ifSet(e, at, level.Since(36, "resourceClaimName", "name"), status.ResourceClaimName, validation.IsDNS1123Subdomain)
	}
}

// addresses allows one address of each family.
func addresses[A corev1.PodIP | corev1.HostIP](e *kind.Errors, at *field.Path, list, old []A) {
	ips := make([]string, len(list))
	for i, address := range list {
		ips[i] = corev1.PodIP(address).IP
		if !slices.Contains(old, address) {
			LegacyIP(e, at.Index(i), ips[i])
		}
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
