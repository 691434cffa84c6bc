package registry

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// The rules of a deletion that depend only on the kind and the object.

func deletedStatus(k *kind.Kind, name string, uid types.UID) codec.Item {
	return codec.Item{Object: &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: name, Group: k.Group, Kind: k.Plural, UID: uid},
	}}
}

func checkPreconditions(k *kind.Kind, obj kind.Object, want *metav1.Preconditions) error {
	var broken error
	switch {
	case want == nil:
		return nil
	case want.UID != nil && *want.UID != obj.GetUID():
		broken = fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s). "+
			"The object might have been deleted and then recreated", *want.UID, obj.GetUID())
	case want.ResourceVersion != nil && *want.ResourceVersion != obj.GetResourceVersion():
		broken = fmt.Errorf("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s). "+
			"The object might have been modified", *want.ResourceVersion, obj.GetResourceVersion())
	default:
		return nil
	}
	return apierrors.NewConflict(schema.GroupResource{Group: k.Group, Resource: k.Kind}, obj.GetName(), broken)
}

func isHeld(k *kind.Kind, obj kind.Object) bool { return k.Held != nil && k.Held(obj) }

// finalized reports whether an update takes away the last thing that kept a deleted object.
func finalized(k *kind.Kind, obj, old kind.Object) bool {
	grace := old.GetDeletionGracePeriodSeconds()
	return old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 && !isHeld(k, obj) && (grace == nil || *grace == 0)
}

// collectorFinalizers returns obj's finalizers with the garbage collector's set as the delete asks.
func collectorFinalizers(k *kind.Kind, obj kind.Object, options *metav1.DeleteOptions) []string {
	finalizers := obj.GetFinalizers()
	var policy metav1.DeletionPropagation
	orphan := options.OrphanDependents //nolint:staticcheck // Clients still send it.
	switch {
	case k.Uncollected:
		return finalizers
	case orphan != nil && *orphan:
		policy = metav1.DeletePropagationOrphan
	case orphan != nil:
		policy = metav1.DeletePropagationBackground
	case options.PropagationPolicy != nil:
		policy = *options.PropagationPolicy
	case k.OrphanByDefault && !slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationOrphan
	default:
		return finalizers
	}
	finalizers = keepIf(finalizers, metav1.FinalizerOrphanDependents, policy == metav1.DeletePropagationOrphan)
	return keepIf(finalizers, metav1.FinalizerDeleteDependents, policy == metav1.DeletePropagationForeground)
}

func keepIf(names []string, name string, wanted bool) []string {
	switch present := slices.Contains(names, name); {
	case wanted && !present:
		return append(names, name)
	case !wanted && present:
		return slices.DeleteFunc(names, func(other string) bool { return other == name })
	}
	return names
}
