package podspec

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/kube/model/gated"
)

// DropGated removes the fields of features that are switched off, unless old uses them. old may be nil.
func DropGated(spec, old *corev1.PodSpec) { gated.Drop(visitGatedSpec, spec, old) }

// DropGatedStatus is DropGated for a Pod's status.
func DropGatedStatus(status, old *corev1.PodStatus) { gated.Drop(visitGatedStatus, status, old) }

func visitGatedSpec(spec *corev1.PodSpec, found gated.Found) {
	gated.Pointer(found, "HostnameOverride", &spec.HostnameOverride)
	gated.Pointer(found, "GenericWorkload", &spec.SchedulingGroup)
	gated.List(found, "EvictionRequestAPI", &spec.EvictionResponders)
	for i := range spec.Volumes {
		visitGatedVolume(&spec.Volumes[i], found)
	}
	if slices.ContainsFunc(spec.Volumes, isImageVolume) {
		found("ImageVolume", func() { dropImageVolumes(spec) })
	}
	for where, c := range allContainers(spec) {
		if where.list != "initContainers" || !IsSidecar(c) {
			gated.Pointer(found, "ContainerRestartRules", &c.RestartPolicy)
		}
		visitGatedContainer(c, found)
	}
}

func visitGatedContainer(c *corev1.Container, found gated.Found) {
	gated.List(found, "ContainerRestartRules", &c.RestartPolicyRules)
	for i := range c.Env {
		if from := c.Env[i].ValueFrom; from != nil {
			gated.Pointer(found, "EnvFiles", &from.FileKeyRef)
		}
	}
	for i := range c.VolumeMounts {
		gated.List(found, "VolumeBindMountOptions", &c.VolumeMounts[i].BindMountOptions)
	}
	for _, p := range [...]*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if p != nil && p.HTTPGet != nil {
			gated.Pointer(found, "H2CContainerProbe", &p.HTTPGet.Protocol)
		}
		if p != nil && p.GRPC != nil {
			gated.Pointer(found, "GRPCContainerProbeTLS", &p.GRPC.Mode)
		}
	}
	if c.Lifecycle == nil {
		return
	}
	for _, hook := range [...]*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if hook != nil && hook.HTTPGet != nil {
			gated.Pointer(found, "H2CContainerProbe", &hook.HTTPGet.Protocol)
		}
	}
	if c.Lifecycle.StopSignal != nil {
		found("ContainerStopSignals", func() {
			if c.Lifecycle.StopSignal = nil; *c.Lifecycle == (corev1.Lifecycle{}) {
				c.Lifecycle = nil
			}
		})
	}
}

func visitGatedVolume(v *corev1.Volume, found gated.Found) {
	if v.EmptyDir != nil {
		gated.Pointer(found, "EmptyDirVolumeMode", &v.EmptyDir.Mode)
	}
	owners := fileOwners(found)
	if s := v.Secret; s != nil {
		owners.visit(&s.DefaultUser)
		owners.visitKeys(s.Items)
	}
	if s := v.ConfigMap; s != nil {
		owners.visit(&s.DefaultUser)
		owners.visitKeys(s.Items)
	}
	if s := v.DownwardAPI; s != nil {
		owners.visit(&s.DefaultUser)
		owners.visitDownward(s.Items)
	}
	if v.Projected == nil {
		return
	}
	owners.visit(&v.Projected.DefaultUser)
	for i := range v.Projected.Sources {
		p := &v.Projected.Sources[i]
		owners.visitProjection(p)
		gated.Pointer(found, "ClusterTrustBundleProjection", &p.ClusterTrustBundle)
		gated.Pointer(found, "PodCertificateRequest", &p.PodCertificate)
	}
}

// fileOwners finds the fields that say which user owns a volume's files.
type fileOwners gated.Found

func (found fileOwners) visit(user **int64) {
	gated.Pointer(gated.Found(found), "AtomicWriteVolumeUserFields", user)
}

func (found fileOwners) visitKeys(items []corev1.KeyToPath) {
	for i := range items {
		found.visit(&items[i].User)
	}
}

func (found fileOwners) visitDownward(items []corev1.DownwardAPIVolumeFile) {
	for i := range items {
		found.visit(&items[i].User)
	}
}

func (found fileOwners) visitProjection(p *corev1.VolumeProjection) {
	switch {
	case p.Secret != nil:
		found.visitKeys(p.Secret.Items)
	case p.ConfigMap != nil:
		found.visitKeys(p.ConfigMap.Items)
	case p.DownwardAPI != nil:
		found.visitDownward(p.DownwardAPI.Items)
	case p.ServiceAccountToken != nil:
		found.visit(&p.ServiceAccountToken.User)
	case p.ClusterTrustBundle != nil:
		found.visit(&p.ClusterTrustBundle.User)
	case p.PodCertificate != nil:
		found.visit(&p.PodCertificate.User)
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

func visitGatedStatus(status *corev1.PodStatus, found gated.Found) {
	gated.Pointer(found, "DRAExtendedResource", &status.ExtendedResourceClaimStatus)
	gated.Pointer(found, "InPlacePodLevelResourcesVerticalScaling", &status.Resources)
	gated.Map(found, "InPlacePodLevelResourcesVerticalScaling", &status.AllocatedResources)
	gated.List(found, "DRANodeAllocatableResources", &status.NodeAllocatableResourceClaimStatuses)
	gated.List(found, "CSIVolumeHealth", &status.VolumeHealth)
	for c := range allStatuses(status) {
		gated.List(found, "ResourceHealthStatus", &c.AllocatedResourcesStatus)
		for _, allocated := range c.AllocatedResourcesStatus {
			for i := range allocated.Resources {
				gated.Pointer(found, "ResourceHealthStatusMessage", &allocated.Resources[i].Message)
			}
		}
		for i := range c.VolumeMounts {
			gated.Pointer(found, "ImageVolumeWithDigest", &c.VolumeMounts[i].VolumeStatus)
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
