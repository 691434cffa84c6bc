// Package volumes binds claims: to a volume that fits, or else to one that it makes for them and that holds nothing.
//   - A binding is written to the volume first and then to the claim, so a start can complete it.
//   - Of two claims that want one volume, the second finds it changed and looks again.
package volumes

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	defaultClassName       = "standard"
	defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"
	driver                 = "simulated.keelson"
)

type (
	claim  = corev1.PersistentVolumeClaim
	binder struct{ *cluster.Cluster }
)

// Add adds the controllers of claims and volumes.
func Add(c *cluster.Cluster) {
	const name = "persistent-volume-binder"
	b := binder{c}
	claims, volumes := cluster.Reconcile(c.Claims, name, b.claimRound), cluster.Reconcile(c.Volumes, name, b.volumeRound)
	queueUnbound := func() {
		for _, pvc := range c.Claims.All() {
			if pvc.Status.Phase != corev1.ClaimBound {
				claims.Add(cluster.KeyOf(pvc))
			}
		}
	}
	c.OnClassChange(queueUnbound)
	c.Volumes.OnEach(func(pv *corev1.PersistentVolume) {
		if ref := pv.Spec.ClaimRef; ref != nil {
			claims.Add(cluster.Key{Namespace: ref.Namespace, Name: ref.Name})
		} else {
			queueUnbound()
		}
	})
	c.Claims.OnEach(func(pvc *claim) {
		volumes.Add(cluster.Key{Name: cmp.Or(pvc.Spec.VolumeName, provisionedName(pvc))})
	})
	addEphemeralClaims(c)
}

// ProvideDefaultClass makes the StorageClass "standard", unless there is a default one.
func ProvideDefaultClass(ctx context.Context, c *cluster.Cluster) error {
	if defaultClass(c) != nil {
		return nil
	}
	_, err := c.Classes.Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: defaultClassName, Annotations: map[string]string{defaultClassAnnotation: "true"}},
		Provisioner: driver, AllowVolumeExpansion: new(true),
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// defaultClass returns the newest of the default classes, or nil.
func defaultClass(c *cluster.Cluster) *storagev1.StorageClass {
	defaults := cluster.Filter(c.Classes.All(), func(class *storagev1.StorageClass) bool { return class.Annotations[defaultClassAnnotation] == "true" })
	if defaults == nil {
		return nil
	}
	return slices.MinFunc(defaults, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

func (b binder) claimRound(ctx context.Context, pvc *claim) error {
	if pvc.Spec.VolumeName == "" {
		return b.findVolume(ctx, pvc)
	}
	pv, found := b.Volumes.Get("", pvc.Spec.VolumeName)
	switch {
	case found && (volume.IsVolumeBoundToClaim(pv, pvc) || pv.Spec.ClaimRef == nil && satisfies(pv, pvc)):
		return b.bind(ctx, pv, pvc)
	case !metav1.HasAnnotation(pvc.ObjectMeta, volume.AnnBindCompleted):
		return nil
	}
	_, err := b.Claims.UpdateStatus(ctx, pvc, func(pvc *claim) { pvc.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimLost} })
	return err
}

func satisfies(pv *corev1.PersistentVolume, pvc *claim) bool {
	return cluster.Alive(pv) && pv.Spec.Capacity.Storage().Cmp(*pvc.Spec.Resources.Requests.Storage()) >= 0 &&
		volume.GetPersistentVolumeClass(pv) == volume.GetPersistentVolumeClaimClass(pvc) &&
		volume.CheckAccessModes(pvc, pv) && !volume.CheckVolumeModeMismatches(&pvc.Spec, &pv.Spec)
}

func (b binder) findVolume(ctx context.Context, pvc *claim) error {
	if !cluster.Alive(pvc) {
		return nil
	}
	node, _ := b.Nodes.Get("", pvc.Annotations[volume.AnnSelectedNode])
	if pv := b.VolumeFor(pvc, node); pv != nil {
		return b.bind(ctx, pv, pvc)
	}
	switch class, name := b.ProvisioningClass(pvc), volume.GetPersistentVolumeClaimClass(pvc); {
	case !volume.PersistentVolumeClaimHasClass(pvc) && defaultClass(b.Cluster) != nil:
		_, err := b.Claims.Update(ctx, pvc, func(pvc *claim) { pvc.Spec.StorageClassName = new(defaultClass(b.Cluster).Name) })
		return err
	case b.WaitsForConsumer(pvc) && node == nil:
		b.Note(ctx, pvc, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
	case class != nil:
		return b.provision(ctx, pvc, class)
	case name != "" && b.ClassOf(pvc) == nil:
		b.Warn(ctx, pvc, "ProvisioningFailed", "storageclass.storage.k8s.io %q not found", name)
	default:
		b.Note(ctx, pvc, "FailedBinding", "no persistent volumes available for this claim")
	}
	return nil
}

func provisionedName(pvc *claim) string { return "pvc-" + string(pvc.UID) }

func isProvisioned(pv *corev1.PersistentVolume) bool {
	return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == driver
}

func (b binder) provision(ctx context.Context, pvc *claim, class *storagev1.StorageClass) error {
	pv, _, err := volume.GetBindVolumeToClaim(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: provisionedName(pvc), Annotations: map[string]string{volume.AnnDynamicallyProvisioned: class.Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: *pvc.Spec.Resources.Requests.Storage()},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: provisionedName(pvc)}},
			AccessModes:            pvc.Spec.AccessModes, VolumeMode: pvc.Spec.VolumeMode, VolumeAttributesClassName: pvc.Spec.VolumeAttributesClassName,
			StorageClassName: class.Name, MountOptions: class.MountOptions, PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
		},
	}, pvc)
	if err == nil {
		pv, err = b.Volumes.Create(ctx, pv)
	}
	if err != nil {
		b.Warn(ctx, pvc, "ProvisioningFailed", "%v", err)
		return err
	}
	b.Note(ctx, pvc, "ProvisioningSucceeded", "Successfully provisioned volume %s", pv.Name)
	return b.bind(ctx, pv, pvc)
}

// bind also grows a volume of ours to what its claim asks for now.
func (b binder) bind(ctx context.Context, pv *corev1.PersistentVolume, pvc *claim) error {
	bound, _, err := volume.GetBindVolumeToClaim(pv, pvc)
	if err != nil {
		return err
	}
	if wanted := pvc.Spec.Resources.Requests.Storage(); isProvisioned(pv) && wanted.Cmp(*pv.Spec.Capacity.Storage()) > 0 {
		bound.Spec.Capacity[corev1.ResourceStorage] = *wanted
	}
	if pv, err = b.Volumes.Update(ctx, pv, func(pv *corev1.PersistentVolume) { *pv = *bound }); err != nil {
		return err
	}
	if err := b.setPhase(ctx, pv, corev1.VolumeBound); err != nil {
		return err
	}
	pvc, err = b.Claims.Update(ctx, pvc, func(pvc *claim) {
		if pvc.Spec.VolumeName == "" {
			pvc.Spec.VolumeName = pv.Name
			metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, volume.AnnBoundByController, "yes")
		}
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, volume.AnnBindCompleted, "yes")
	})
	if err != nil {
		return err
	}
	_, err = b.Claims.UpdateStatus(ctx, pvc, func(pvc *claim) {
		if pvc.Status.Phase != corev1.ClaimBound || isProvisioned(pv) {
			pvc.Status.Capacity, pvc.Status.CurrentVolumeAttributesClassName = pv.Spec.Capacity, pvc.Spec.VolumeAttributesClassName
		}
		pvc.Status.Phase, pvc.Status.AccessModes = corev1.ClaimBound, pv.Spec.AccessModes
	})
	return err
}

func (b binder) setPhase(ctx context.Context, pv *corev1.PersistentVolume, phase corev1.PersistentVolumePhase) error {
	_, err := b.Volumes.UpdateStatus(ctx, pv, func(pv *corev1.PersistentVolume) { pv.Status.Phase = phase })
	return err
}

// volumeRound offers a volume that has no claim, and reclaims one whose claim is gone. It deletes only what it made.
func (b binder) volumeRound(ctx context.Context, pv *corev1.PersistentVolume) error {
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		return b.setPhase(ctx, pv, corev1.VolumeAvailable)
	}
	if pvc, found := b.Claims.Get(ref.Namespace, ref.Name); found && pvc.UID == ref.UID {
		return nil
	}
	if err := b.setPhase(ctx, pv, corev1.VolumeReleased); err != nil {
		return err
	}
	if isProvisioned(pv) && cluster.Alive(pv) && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		return b.Volumes.Delete(ctx, pv)
	}
	return nil
}
