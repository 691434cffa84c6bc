package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Resized returns old with the containers' resources and resize policies that spec asks for.
// Containers that were added, removed or moved are returned as they are, for Resize to refuse.
func Resized(spec, old *corev1.PodSpec) corev1.PodSpec {
	resized := *old
	resized.Containers = withResources(old.Containers, spec.Containers)
	resized.InitContainers = withResources(old.InitContainers, spec.InitContainers)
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

// Resize checks a change to the CPU and memory of a running Pod's containers.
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
	case pod.Spec.Resources != nil:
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
	resizedContainers(e, at, "containers", pod.Spec.Containers, old.Spec.Containers)
	resizedContainers(e, at, "initContainers", pod.Spec.InitContainers, old.Spec.InitContainers)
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
		if list == "initContainers" && !IsSidecar(was) {
			if !Same(now, was) {
				e.Forbidden(spec, "resources for non-sidecar init containers are immutable")
			}
			continue
		}
		if lacksAny(now.Resources.Requests, was.Resources.Requests) {
			e.Forbidden(at.Child("resources", "requests"), "resource requests cannot be removed")
		}
		if lacksAny(now.Resources.Limits, was.Resources.Limits) {
			e.Forbidden(at.Child("resources", "limits"), "resource limits cannot be removed")
		}
		if !equal(unresizable(now.Resources), unresizable(was.Resources)) || !slices.Equal(now.ResizePolicy, was.ResizePolicy) {
			whose := ""
			if list == "initContainers" {
				whose = " for sidecar containers"
			}
			e.Forbidden(spec, "only cpu and memory resources"+whose+" are mutable")
		}
	}
}

func lacksAny(list, old corev1.ResourceList) bool {
	for name := range old {
		if _, kept := list[name]; !kept && isCPUOrMemory(name) {
			return true
		}
	}
	return false
}

func unresizable(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	r.Limits, r.Requests = maps.Clone(r.Limits), maps.Clone(r.Requests)
	for _, list := range []corev1.ResourceList{r.Limits, r.Requests} {
		delete(list, corev1.ResourceCPU)
		delete(list, corev1.ResourceMemory)
	}
	return r
}
