package cluster

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// ControlledBy returns the owner references of an object that owner controls.
func ControlledBy(owner kind.Object) []metav1.OwnerReference {
	kinds, _, _ := scheme.Scheme.ObjectKinds(owner) // The scheme has every built-in kind.
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kinds[0])}
}

// OwnerOf returns the object in owners that controls a dependent.
func OwnerOf[O Object](owners *Store[O], dependent metav1.Object) (owner O, found bool) {
	ref := metav1.GetControllerOfNoCopy(dependent)
	if ref == nil {
		return owner, false
	}
	owner, found = owners.Get(dependent.GetNamespace(), ref.Name)
	return owner, found && owner.GetUID() == ref.UID
}

// Owns queues an owner when one of its dependents changes, and all owners of a namespace when there is an orphan to adopt.
func Owns[O, D Object](owners *Store[O], dependents *Store[D], q Queue) {
	dependents.OnChange(func(before, after D) {
		var none D
		for _, dependent := range []D{before, after} {
			if dependent == none {
				continue
			}
			if owner, found := OwnerOf(owners, dependent); found {
				q.AddPaced(KeyOf(owner), dependents.size(familyOf(dependent)))
			}
		}
		if after != none && familyOf(after).owner == "" &&
			(before == none || familyOf(before).owner != "" || !maps.Equal(before.GetLabels(), after.GetLabels())) {
			for _, owner := range owners.In(after.GetNamespace()) {
				q.AddPaced(KeyOf(owner), dependents.size(familyOf(after)))
			}
		}
	})
}

// Selects turns a selector into what Claim takes.
func Selects[D Object](selector labels.Selector) func(D) bool {
	return func(obj D) bool { return selector.Matches(labels.Set(obj.GetLabels())) }
}

// Claim adopts the orphans that belong to an owner, releases the dependents that no longer do, and returns
// those that it has then. It gives the adopted ones the finalizers.
func Claim[O, D Object](ctx context.Context, owners *Store[O], owner O, dependents *Store[D], belongs func(D) bool, finalizers ...string) ([]D, error) {
	owned := dependents.OwnedBy(owner)
	orphans := Filter(dependents.members(family{namespace: owner.GetNamespace()}), func(obj D) bool { return belongs(obj) && Alive(obj) })
	// An orphaning deletion may have begun since the round did. Then the lists would have us adopt or replace what it has let go.
	if now, found := owners.Get(owner.GetNamespace(), owner.GetName()); !found || now.GetUID() != owner.GetUID() || Alive(now) != Alive(owner) {
		return nil, ErrStale
	}
	strays := Filter(owned, func(obj D) bool { return !belongs(obj) })
	if changes := slices.DeleteFunc(append(orphans, strays...), dependents.Spares); len(changes) > 0 && Alive(owner) {
		err := ForEach(changes, func(obj D) error {
			return dependents.Edit(ctx, obj, "", func(obj D) { setOwner(obj, owner, belongs(obj), finalizers) })
		})
		if err != nil {
			return nil, err
		}
		owned = dependents.OwnedBy(owner)
	}
	return Filter(owned, belongs), nil
}

func setOwner(obj, owner kind.Object, belongs bool, finalizers []string) {
	others := slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
	if !belongs {
		obj.SetOwnerReferences(others)
	} else if familyOf(obj).owner == "" && Alive(obj) {
		obj.SetOwnerReferences(append(others, ControlledBy(owner)...))
		obj.SetFinalizers(append(Without(obj.GetFinalizers(), finalizers...), finalizers...))
	}
}

// Without returns a list less some of its items.
func Without(list []string, items ...string) []string {
	return Filter(list, func(item string) bool { return !slices.Contains(items, item) })
}

// Alive reports whether an object isn't being deleted.
func Alive[T metav1.Object](obj T) bool { return obj.GetDeletionTimestamp() == nil }
