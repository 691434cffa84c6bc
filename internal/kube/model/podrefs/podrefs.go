// Package podrefs finds the objects that a Pod names in its own namespace.
// A node may read exactly these, so a field that is missed here breaks a workload.
package podrefs

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// A Ref is an object that a Pod needs.
type Ref struct{ Resource, Name string }

type refs []Ref

// Of returns a Pod's ServiceAccount, Secrets, ConfigMaps, volume claims and resource claims. They may repeat.
func Of(pod *corev1.Pod) []Ref {
	var r refs
	r.add("serviceaccounts", pod.Spec.ServiceAccountName)
	for i := range pod.Spec.ImagePullSecrets {
		r.secret(&pod.Spec.ImagePullSecrets[i])
	}
	for c := range Containers(&pod.Spec) {
		r.environment(c)
	}
	for i := range pod.Spec.Volumes {
		r.volume(pod.Name, &pod.Spec.Volumes[i])
	}
	r.resourceClaims(pod)
	return r
}

// Containers yields every container, with what its sort is called.
func Containers(spec *corev1.PodSpec) iter.Seq2[*corev1.Container, string] {
	return func(yield func(*corev1.Container, string) bool) {
		for i := range spec.InitContainers {
			if !yield(&spec.InitContainers[i], "init container") {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i], "container") {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), "ephemeral container") {
				return
			}
		}
	}
}

func (r *refs) add(resource, name string) {
	if name != "" {
		*r = append(*r, Ref{resource, name})
	}
}

func (r *refs) secret(ref *corev1.LocalObjectReference) {
	if ref != nil {
		r.add("secrets", ref.Name)
	}
}

func (r *refs) environment(c *corev1.Container) {
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			r.add("secrets", from.SecretRef.Name)
		}
		if from.ConfigMapRef != nil {
			r.add("configmaps", from.ConfigMapRef.Name)
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
			r.add("secrets", env.ValueFrom.SecretKeyRef.Name)
		}
		if env.ValueFrom != nil && env.ValueFrom.ConfigMapKeyRef != nil {
			r.add("configmaps", env.ValueFrom.ConfigMapKeyRef.Name)
		}
	}
}

func (r *refs) volume(pod string, v *corev1.Volume) {
	switch {
	case v.Secret != nil:
		r.add("secrets", v.Secret.SecretName)
	case v.ConfigMap != nil:
		r.add("configmaps", v.ConfigMap.Name)
	case v.PersistentVolumeClaim != nil:
		r.add("persistentvolumeclaims", v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		r.add("persistentvolumeclaims", pod+"-"+v.Name)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				r.add("secrets", source.Secret.Name)
			}
			if source.ConfigMap != nil {
				r.add("configmaps", source.ConfigMap.Name)
			}
		}
	case v.AzureFile != nil:
		r.add("secrets", v.AzureFile.SecretName)
	case v.CSI != nil:
		r.secret(v.CSI.NodePublishSecretRef)
	case v.CephFS != nil:
		r.secret(v.CephFS.SecretRef)
	case v.Cinder != nil:
		r.secret(v.Cinder.SecretRef)
	case v.FlexVolume != nil:
		r.secret(v.FlexVolume.SecretRef)
	case v.ISCSI != nil:
		r.secret(v.ISCSI.SecretRef)
	case v.RBD != nil:
		r.secret(v.RBD.SecretRef)
	case v.ScaleIO != nil:
		r.secret(v.ScaleIO.SecretRef)
	case v.StorageOS != nil:
		r.secret(v.StorageOS.SecretRef)
	}
}

func (r *refs) resourceClaims(pod *corev1.Pod) {
	fromTemplate := map[string]bool{}
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			r.add("resourceclaims", *claim.ResourceClaimName)
		}
		fromTemplate[claim.Name] = claim.ResourceClaimTemplateName != nil
	}
	if made := pod.Status.ExtendedResourceClaimStatus; made != nil {
		r.add("resourceclaims", made.ResourceClaimName)
	}
	for _, made := range pod.Status.ResourceClaimStatuses {
		if fromTemplate[made.Name] && made.ResourceClaimName != nil {
			r.add("resourceclaims", *made.ResourceClaimName)
		}
	}
}
