package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
)

// ClassOf returns a claim's StorageClass, or nil.
func (c *Cluster) ClassOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, _ := c.Classes.Get("", volume.GetPersistentVolumeClaimClass(claim))
	return class
}

// OnClassChange adds a handler for any change to a StorageClass.
func (c *Cluster) OnClassChange(handle func()) {
	c.Classes.OnEach(func(*storagev1.StorageClass) { handle() })
}

// WaitsForConsumer reports whether a claim is bound only once a Pod that uses it has a Node.
func (c *Cluster) WaitsForConsumer(claim *corev1.PersistentVolumeClaim) bool {
	class := c.ClassOf(claim)
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// ProvisioningClass returns the class by which a volume can be made for a claim, or nil.
// The simulation stands in for every provisioner, since none of them runs.
func (c *Cluster) ProvisioningClass(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if class := c.ClassOf(claim); class != nil && class.Provisioner != volume.NotSupportedProvisioner && claim.Spec.Selector == nil {
		return class
	}
	return nil
}

// VolumeFor returns the smallest existing volume that a claim could be bound to, or nil. Node is nil until its consumer has one.
func (c *Cluster) VolumeFor(claim *corev1.PersistentVolumeClaim, node *corev1.Node) *corev1.PersistentVolume {
	volumes := Filter(c.Volumes.All(), func(v *corev1.PersistentVolume) bool {
		return (v.Spec.ClaimRef == nil || volume.IsVolumeBoundToClaim(v, claim)) && volume.CheckAccessModes(claim, v)
	})
	slices.SortFunc(volumes, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	match, _ := volume.FindMatchingVolume(claim, volumes, node, nil, c.WaitsForConsumer(claim), true) // A selector that can't be read picks none.
	return match
}
