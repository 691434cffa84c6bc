package housekeeping

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// userPause gathers the changes of an object's possible users.
const userPause = 200 * time.Millisecond

var (
	claims            = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	volumes           = corev1.SchemeGroupVersion.WithResource("persistentvolumes")
	attributesClasses = storagev1.SchemeGroupVersion.WithResource("volumeattributesclasses")
)

// A protection is a finalizer that keeps a deleted object for as long as it is in use.
type protection struct {
	resource  schema.GroupVersionResource
	finalizer string
	// freedBy reports whether a change of another resource could end a use.
	freedBy func(change) bool
	// inUse returns the names of those among the deleted objects of one namespace that are in use.
	inUse func(ctx context.Context, api kind.API, namespace string, deleted []*object) (sets.Set[string], error)
}

func protectVolumes(h *house) controller {
	return protection{
		resource: volumes, finalizer: "kubernetes.io/pv-protection", inUse: volumesInUse,
		freedBy: func(change) bool { return false },
	}.controller(h)
}

func protectAttributesClasses(h *house) controller {
	return protection{
		resource: attributesClasses, finalizer: "kubernetes.io/vac-protection", inUse: attributesClassesInUse,
		freedBy: func(c change) bool { return c.before != nil && (c.resource.is(claims) || c.resource.is(volumes)) },
	}.controller(h)
}

// controller works a namespace at a time, where "" stands for the cluster.
func (p protection) controller(h *house) controller {
	queue := newQueue[string](h)
	waiting := sets.New[string]() // Namespaces that have deleted objects. It is under the inventory's lock.
	changed := func(c change) {
		switch {
		case c.resource.is(p.resource):
			if c.after.awaits(p.finalizer) || p.lacking(c.after) {
				queue.Add(c.namespace)
			}
		case len(waiting) > 0 && p.freedBy(c):
			for _, namespace := range []string{c.namespace, ""} {
				if waiting.Has(namespace) {
					queue.AddAfter(namespace, userPause)
				}
			}
		}
	}
	return controller{changed: changed, work: queue.Workers(namespaceWorkers, func(ctx context.Context, namespace string) error {
		var deleted, lacking []*object
		err := h.inventory.view(ctx, func() {
			waiting.Delete(namespace)
			for _, o := range h.inventory.in(p.resource, namespace) {
				if o.awaits(p.finalizer) {
					deleted = append(deleted, o)
					waiting.Insert(namespace)
				} else if p.lacking(o) {
					lacking = append(lacking, o)
				}
			}
		})
		if err != nil {
			return err
		}
		return errors.Join(p.release(ctx, h, namespace, deleted), p.add(ctx, h, lacking))
	})}
}

func (p protection) lacking(o *object) bool {
	return o != nil && o.reread == nil && !o.deleting && !slices.Contains(o.finalizers, p.finalizer)
}

func (p protection) add(ctx context.Context, h *house, lacking []*object) error {
	return joined(forEach(ctx, lacking, func(o *object) error {
		return h.edit(ctx, o, func(obj kind.Object) {
			if obj.GetDeletionTimestamp() == nil && !slices.Contains(obj.GetFinalizers(), p.finalizer) {
				obj.SetFinalizers(append(obj.GetFinalizers(), p.finalizer))
			}
		})
	}))
}

func (p protection) release(ctx context.Context, h *house, namespace string, deleted []*object) error {
	used, err := p.inUse(ctx, h.api, namespace, deleted)
	if err != nil {
		return err
	}
	free := slices.DeleteFunc(deleted, func(o *object) bool { return used.Has(o.name) })
	return joined(forEach(ctx, free, func(o *object) error { return h.removeFinalizer(ctx, o, p.finalizer) }))
}

func volumesInUse(ctx context.Context, api kind.API, _ string, deleted []*object) (sets.Set[string], error) {
	used := sets.New[string]()
	for _, o := range deleted {
		volume, err := kind.Get[*corev1.PersistentVolume](ctx, api, o.ref())
		if work.UnlessNotFound(err) != nil {
			return nil, err
		}
		if err == nil && volume.Status.Phase == corev1.VolumeBound {
			used.Insert(o.name)
		}
	}
	return used, nil
}

func attributesClassesInUse(ctx context.Context, api kind.API, _ string, deleted []*object) (sets.Set[string], error) {
	if len(deleted) == 0 {
		return nil, nil
	}
	allVolumes, volumesErr := kind.List[*corev1.PersistentVolume](ctx, api, kind.Ref{Resource: volumes}, kind.Selector{})
	allClaims, claimsErr := kind.List[*corev1.PersistentVolumeClaim](ctx, api, kind.Ref{Resource: claims}, kind.Selector{})
	used := sets.New[string]()
	for _, volume := range allVolumes {
		used.Insert(ptr.Deref(volume.Spec.VolumeAttributesClassName, ""))
	}
	for _, claim := range allClaims {
		used.Insert(ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""))
		if change := claim.Status.ModifyVolumeStatus; change != nil {
			used.Insert(change.TargetVolumeAttributesClassName)
		}
	}
	return used, errors.Join(volumesErr, claimsErr)
}
