package admission

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/component-helpers/storage/volume"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// storageObjectInUseProtection adds the finalizers that the controller manager removes once nothing uses the object.
func storageObjectInUseProtection(*server) plugin {
	return plugin{mutate: []step{
		protect[*corev1.PersistentVolume]("kubernetes.io/pv-protection"),
		protect[*corev1.PersistentVolumeClaim]("kubernetes.io/pvc-protection"),
		protect[*storagev1.VolumeAttributesClass]("kubernetes.io/vac-protection"),
	}}
}

func protect[T kind.Object](finalizer string) step {
	return onCreate(func(_ context.Context, obj T) error {
		if !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
		return nil
	})
}

// persistentVolumeClaimResize lets a claim grow only if its class can expand volumes.
func persistentVolumeClaimResize(s *server) plugin {
	classes := listers.Objects[*storagev1.StorageClass](s.API, storagev1.SchemeGroupVersion.WithResource("storageclasses"))
	return plugin{validate: []step{onUpdate("", func(ctx context.Context, _ admission.Attributes, claim, old *corev1.PersistentVolumeClaim) error {
		if claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
			return nil
		}
		if name := volume.GetPersistentVolumeClaimClass(claim); name == volume.GetPersistentVolumeClaimClass(old) {
			class, err := classes.Get(ctx, "", name)
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			if err == nil && class.AllowVolumeExpansion != nil && *class.AllowVolumeExpansion {
				return nil
			}
		}
		return errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize")
	})}}
}
