package podspec

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// gated is a set of features that API level 1.34 knows, but has switched off.
type gated uint

const (
	hostnameOverride gated = 1 << iota
	imageVolumes
	trustBundles
	podCertificates
	restartRules
	stopSignals
	envFiles
	resourceHealth
	extendedClaims
)

// A gatedField is one use of such a feature, and the way to remove it.
type gatedField = func(feature gated, drop func())

// DropGated removes the fields of features that are switched off. A feature that
// old uses stays: that object came from a cluster where it was on. old may be nil.
func DropGated(spec, old *corev1.PodSpec) { dropUnused(visitGatedSpec, spec, old) }

// DropGatedStatus is DropGated for a Pod's status.
func DropGatedStatus(status, old *corev1.PodStatus) { dropUnused(visitGatedStatus, status, old) }

func dropUnused[T any](visit func(*T, gatedField), obj, old *T) {
	var inUse gated
	if old != nil {
		visit(old, func(feature gated, _ func()) { inUse |= feature })
	}
	visit(obj, func(feature gated, drop func()) {
		if inUse&feature == 0 {
			drop()
		}
	})
}

func visitPointer[V any](found gatedField, feature gated, field **V) {
	if *field != nil {
		found(feature, func() { *field = nil })
	}
}

func visitGatedSpec(spec *corev1.PodSpec, found gatedField) {
	visitPointer(found, hostnameOverride, &spec.HostnameOverride)
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; v.Projected != nil {
			for j := range v.Projected.Sources {
				visitPointer(found, trustBundles, &v.Projected.Sources[j].ClusterTrustBundle)
				visitPointer(found, podCertificates, &v.Projected.Sources[j].PodCertificate)
			}
		}
	}
	if slices.ContainsFunc(spec.Volumes, isImageVolume) {
		found(imageVolumes, func() { dropImageVolumes(spec) })
	}
	for where, c := range allContainers(spec) {
		if where.list != "initContainers" || !IsSidecar(c) {
			visitPointer(found, restartRules, &c.RestartPolicy)
		}
		if c.RestartPolicyRules != nil {
			found(restartRules, func() { c.RestartPolicyRules = nil })
		}
		if c.Lifecycle != nil && c.Lifecycle.StopSignal != nil {
			found(stopSignals, func() {
				if c.Lifecycle.StopSignal = nil; *c.Lifecycle == (corev1.Lifecycle{}) {
					c.Lifecycle = nil
				}
			})
		}
		for i := range c.Env {
			if from := c.Env[i].ValueFrom; from != nil {
				visitPointer(found, envFiles, &from.FileKeyRef)
			}
		}
	}
}

func isImageVolume(v corev1.Volume) bool { return v.Image != nil }

// dropImageVolumes takes their mounts with them.
func dropImageVolumes(spec *corev1.PodSpec) {
	dropped := seen[string]{}
	for _, v := range spec.Volumes {
		if isImageVolume(v) {
			dropped[v.Name] = true
		}
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, isImageVolume)
	for _, c := range allContainers(spec) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return dropped[m.Name] })
	}
}

func visitGatedStatus(status *corev1.PodStatus, found gatedField) {
	visitPointer(found, extendedClaims, &status.ExtendedResourceClaimStatus)
	for c := range allStatuses(status) {
		if c.AllocatedResourcesStatus != nil {
			found(resourceHealth, func() { c.AllocatedResourcesStatus = nil })
		}
	}
}

func allStatuses(status *corev1.PodStatus) iter.Seq[*corev1.ContainerStatus] {
	return func(yield func(*corev1.ContainerStatus) bool) {
		for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
