// Package podspec owns the rules of a PodSpec, whether it is a Pod's or a template's:
// defaults, gated-off fields, validation and warnings. It also lends the parts
// that other kinds embed, such as node selectors and claim specs.
//   - Validation expects defaults to have been applied, and changes nothing.
//   - Field paths are kube-apiserver's, even where those differ from the JSON names.
//   - A rule that is younger than its field is waived for an object that already breaks it.
package podspec

import (
	"bytes"
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Options are the server's settings that bear on a PodSpec.
type Options struct {
	AllowPrivileged bool
}

// A place says where in a PodSpec a container is.
type place struct {
	list  string
	index int
}

func (p place) under(spec *field.Path) *field.Path { return spec.Child(p.list).Index(p.index) }

// allContainers yields the init, regular and ephemeral containers.
func allContainers(spec *corev1.PodSpec) iter.Seq2[place, *corev1.Container] {
	return func(yield func(place, *corev1.Container) bool) {
		for i := range spec.InitContainers {
			if !yield(place{"initContainers", i}, &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(place{"containers", i}, &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield(place{"ephemeralContainers", i}, asContainer(&spec.EphemeralContainers[i])) {
				return
			}
		}
	}
}

func asContainer(c *corev1.EphemeralContainer) *corev1.Container {
	return (*corev1.Container)(&c.EphemeralContainerCommon)
}

// containerNames lists the names of all containers.
func containerNames(spec *corev1.PodSpec) map[string]bool {
	names := map[string]bool{}
	for _, c := range allContainers(spec) {
		names[c.Name] = true
	}
	return names
}

// A containerIndex finds containers by name. It is built on first use, which most writes never come to.
type containerIndex struct {
	list   []corev1.Container
	byName map[string]*corev1.Container
}

// named returns nil if there is no such container.
func (x *containerIndex) named(name string) *corev1.Container {
	if x.byName == nil {
		x.byName = make(map[string]*corev1.Container, len(x.list))
		for i := range x.list {
			x.byName[x.list[i].Name] = &x.list[i]
		}
	}
	return x.byName[name]
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// isMirror reports whether a Pod stands for a kubelet's static Pod.
func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// Same reports whether two API values mean the same. Most updates leave a spec
// alone, and encoding it twice shows that ten times faster than reflection does.
func Same[M interface{ Marshal() ([]byte, error) }](a, b M) bool {
	encodedA, errA := a.Marshal()
	encodedB, errB := b.Marshal()
	return errA == nil && errB == nil && bytes.Equal(encodedA, encodedB) || equal(a, b)
}

func equal[V any](a, b V) bool { return equality.Semantic.DeepEqual(a, b) }

func isTrue(flag *bool) bool { return flag != nil && *flag }
