package housekeeping

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// errRemoteRemains has a namespace swept again, since an aggregated server's changes may wake no one.
var errRemoteRemains = errors.New("aggregated servers still have objects in the namespace, or aren't answering")

// sweepRemote deletes what aggregated servers have in a namespace, and adds what stays to left.
func (s *sweeper) sweepRemote(ctx context.Context, namespace string, left *remains) error {
	var remotes []*resource
	err := s.inventory.view(ctx, func() {
		remotes, left.undiscovered = s.inventory.remotesWith(func(k *kind.Kind) bool { return k.Namespaced && k.Serves("delete") })
	})
	for _, r := range remotes {
		objects, err := s.emptyRemote(ctx, r, namespace)
		if left.objects = append(left.objects, objects...); err != nil {
			left.failures[r] = err
		}
	}
	return err
}

// emptyRemote returns the objects that are still there afterwards.
func (s *sweeper) emptyRemote(ctx context.Context, r *resource, namespace string) ([]*object, error) {
	k := r.version.Load()
	list := func() (objects []*object, err error) {
		if k.Serves("list") {
			_, err = s.listRemote(ctx, r, namespace, func(obj metav1.Object) { objects = append(objects, objectOf(r, obj)) })
		}
		if unsupported(err) {
			return nil, nil
		}
		return objects, err
	}
	objects, err := list()
	due := slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return !o.dueForDeletion() })
	if err != nil || len(due) == 0 && k.Serves("list") {
		return objects, err
	}
	oneByOne := !k.Serves("deletecollection")
	if !oneByOne {
		err = s.delete(ctx, address{resource: r, namespace: namespace}, &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if oneByOne || unsupported(err) {
		err = joined(forEach(ctx, due, func(o *object) error { return s.deleteObject(ctx, o) }))
	}
	if err != nil {
		return objects, err
	}
	return list()
}

// unsupported is true if a server lacks a verb that its discovery names. The real controller then goes without it too.
func unsupported(err error) bool {
	return apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err)
}
