package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// Resized returns old with the resources and resize policies that spec asks for.
// Containers that were added, removed or moved are returned as they are, for Resize to refuse.
func Resized(spec, old *corev1.PodSpec) corev1.PodSpec {
	resized := *old
	resized.Containers = withResources(old.Containers, spec.Containers)
	resized.InitContainers = withResources(old.InitContainers, spec.InitContainers)
	// A client that doesn't know the Pod's own resources leaves them out.
	if level.Enabled("InPlacePodLevelResourcesVerticalScaling") && (spec.Resources != nil || !level.Enabled("PodLevelResourcesFixDefaulting")) {
		resized.Resources = spec.Resources
	} else {
		resized.Resources = old.Resources.DeepCopy()
	}
	return resized
}

func withResources(containers, from []corev1.Container) []corev1.Container {
	if !slices.EqualFunc(containers, from, func(a, b corev1.Container) bool { return a.Name == b.Name }) {
		return from
	}
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Resources, containers[i].ResizePolicy = from[i].Resources, from[i].ResizePolicy
	}
	return containers
}

// Resize checks a change to the CPU and memory of a running Pod or its containers.
func (o Options) Resize(e *kind.Errors, pod, old *corev1.Pod) {
	at := field.NewPath("spec")
	refuse := func(at *field.Path, why string) { e.List = field.ErrorList{field.Forbidden(at, why)} }
	switch {
	case isMirror(old):
		refuse(field.NewPath(""), "static pods cannot be resized")
		return
	case isWindows(&old.Spec):
		refuse(field.NewPath(""), "windows pods cannot be resized")
		return
	case pod.Spec.Resources != nil && !level.AtLeast(35):
		refuse(field.NewPath(""), "pods with pod-level resources cannot be resized")
		return
	}
	o.changedPod(e, pod, old)
	if class := QOSClass(&pod.Spec); class != old.Status.QOSClass {
		e.Invalid(at, old.Status.QOSClass, "Pod QOS Class may not change as a result of resizing")
	}
	if !kubeletResizes(old) {
		e.Forbidden(at, "Pod running on node without support for resize")
	}
	own := hasOwnResources(&pod.Spec) || hasOwnResources(&old.Spec)
	switch {
	case own && !level.Enabled("InPlacePodLevelResourcesVerticalScaling"):
		e.Forbidden(field.NewPath(""), "resize of pods with pod-level resources is forbidden when InPlacePodLevelResourcesVerticalScalingEnabled feature gate is disabled")
		return
	case own:
		resizedPod(e, at, pod.Spec.Resources, old.Spec.Resources)
	}
	resizedContainers(e, at, "containers", pod.Spec.Containers, old.Spec.Containers)
	resizedContainers(e, at, "initContainers", pod.Spec.InitContainers, old.Spec.InitContainers)
	if len(e.List) == 0 && !own && !equal(pod.Spec.Resources, old.Spec.Resources) {
		e.Forbidden(at, "only cpu and memory resources are mutable")
	}
}

func resizedPod(e *kind.Errors, spec *field.Path, now, was *corev1.ResourceRequirements) {
	if now == nil {
		e.Forbidden(spec.Child("resources"), "pod-level resources cannot be removed")
		return
	}
	before := ptr.Deref(was, corev1.ResourceRequirements{})
	keepsResources(e, spec, "pod-level ", *now, before)
	if !equal(unresizable(*now), unresizable(before)) {
		e.Forbidden(spec, "only cpu and memory resources are mutable at pod-level")
	}
}

// kubeletResizes goes by the first running container: a kubelet that can resize reports its resources.
func kubeletResizes(pod *corev1.Pod) bool {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.State.Running != nil {
			return status.Resources != nil
		}
	}
	return true
}

func resizedContainers(e *kind.Errors, spec *field.Path, list string, containers, old []corev1.Container) {
	if len(containers) != len(old) {
		e.Forbidden(spec.Child(list), list+" may not be added or removed on resize")
		return
	}
	for i := range containers {
		at, now, was := spec.Child(list).Index(i), &containers[i], &old[i]
		if now.Name != was.Name {
			e.Forbidden(at.Child("name"), list+" may not be renamed or reordered on resize")
			continue
		}
		runsOnce := list == "initContainers" && !IsSidecar(was)
		if runsOnce && Same(now, was) {
			continue
		}
		if runsOnce && !level.Enabled("InPlacePodVerticalScalingInitContainers") {
			e.Forbidden(spec, "resources for non-sidecar init containers are immutable")
			continue
		}
		if runsOnce && slices.ContainsFunc(now.ResizePolicy, func(p corev1.ContainerResizePolicy) bool { return p.RestartPolicy == corev1.RestartContainer }) {
			e.Forbidden(at, "non-sidecar init containers with a resize policy of RestartContainer cannot be resized")
		}
		keepsResources(e, at, "", now.Resources, was.Resources)
		switch {
		case equal(unresizable(now.Resources), unresizable(was.Resources)) && slices.Equal(now.ResizePolicy, was.ResizePolicy):
		case list == "containers":
			e.Forbidden(spec, "only cpu and memory resources are mutable")
		case level.AtLeast(36):
			e.Forbidden(at, "only cpu and memory resources for init or sidecar containers are mutable")
		default:
			e.Forbidden(spec, "only cpu and memory resources for sidecar containers are mutable")
		}
	}
}

func keepsResources(e *kind.Errors, owner *field.Path, whose string, now, was corev1.ResourceRequirements) {
	keeps := func(side string, list, old corev1.ResourceList) {
		for name := range old {
			if _, kept := list[name]; !kept {
				e.Forbidden(owner.Child("resources", side), whose+"resource "+side+" cannot be removed")
				return
			}
		}
	}
	keeps("requests", now.Requests, was.Requests)
	keeps("limits", now.Limits, was.Limits)
}

func unresizable(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	r.Limits, r.Requests = maps.Clone(r.Limits), maps.Clone(r.Requests)
	for _, list := range []corev1.ResourceList{r.Limits, r.Requests} {
		delete(list, corev1.ResourceCPU)
		delete(list, corev1.ResourceMemory)
	}
	return r
}
