package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// ErrStale says that an object has changed since a round read it. The round starts over.
var ErrStale = errors.New("the object has changed")

// Ref returns the way to write to an object, or to a subresource of it. A context that is no controller's skips admission.
func (s *Store[T]) Ref(ctx context.Context, obj T, subresource string) kind.Ref {
	actor := controllerOf(ctx).actor
	return kind.Ref{Resource: s.resource, Subresource: subresource, Namespace: obj.GetNamespace(), Name: obj.GetName(), As: actor, Admit: actor != nil}
}

// Create returns the object as it was stored.
func (s *Store[T]) Create(ctx context.Context, obj T) (T, error) {
	stored, err := s.cluster.API.Create(ctx, s.Ref(ctx, obj, ""), obj)
	created, _ := stored.(T)
	return created, err
}

// Update changes an object that is still as obj has it, and returns the result. If change changes nothing, nothing is written.
func (s *Store[T]) Update(ctx context.Context, obj T, change func(T)) (T, error) {
	return s.update(ctx, obj, "", change)
}

// UpdateStatus is Update through the status subresource.
func (s *Store[T]) UpdateStatus(ctx context.Context, obj T, change func(T)) (T, error) {
	return s.update(ctx, obj, "status", change)
}

func (s *Store[T]) update(ctx context.Context, obj T, subresource string, change func(T)) (T, error) {
	next := kind.Copy(obj)
	if change(next); equality.Semantic.DeepEqual(next, obj) {
		return obj, nil
	}
	updated, err := kind.Update(ctx, s.cluster.API, s.Ref(ctx, obj, subresource), func(current T) error {
		if current.GetResourceVersion() != obj.GetResourceVersion() {
			return ErrStale
		}
		next.SetManagedFields(current.GetManagedFields())
		next.GetObjectKind().SetGroupVersionKind(current.GetObjectKind().GroupVersionKind())
		kind.Assign(current, kind.Copy(next)) // The change may have shared parts with a store's object.
		return nil
	})
	if _, found := s.Get(obj.GetNamespace(), obj.GetName()); apierrors.IsNotFound(err) && !found {
		err = ErrStale
	}
	return updated, err
}

// Edit changes an object as it is now, unless it is gone or another has taken its name.
func (s *Store[T]) Edit(ctx context.Context, obj T, subresource string, change func(T)) error {
	return work.EditIfSame(obj.GetUID(), change, func(edit func(T) error) (T, error) {
		return kind.Update(ctx, s.cluster.API, s.Ref(ctx, obj, subresource), edit)
	})
}

// Delete deletes an object, unless it is gone or another has taken its name. Its dependents follow in the background.
func (s *Store[T]) Delete(ctx context.Context, obj T) error {
	return s.DeleteWith(ctx, obj, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// DeleteWith is Delete with options.
func (s *Store[T]) DeleteWith(ctx context.Context, obj T, options metav1.DeleteOptions) error {
	if s.Spares(obj) {
		return nil
	}
	options.Preconditions = &metav1.Preconditions{UID: new(obj.GetUID())}
	if err := s.cluster.API.Delete(ctx, s.Ref(ctx, obj, ""), &options); !apierrors.IsConflict(err) {
		return work.UnlessNotFound(err)
	}
	return nil
}

// Spares reports whether an object is one that the simulation leaves alone.
func (s *Store[T]) Spares(obj T) bool { return s.spare != nil && s.spare(obj) }

// ForEach writes for all items side by side. It starts no more writes once one has failed, and returns that failure.
func ForEach[T any](items []T, write func(T) error) error {
	var writes errgroup.Group
	var failed atomic.Bool
	writes.SetLimit(ConcurrentWrites)
	for _, item := range items {
		if failed.Load() {
			break
		}
		writes.Go(func() error {
			err := work.Contain(func() error { return write(item) })
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return writes.Wait()
}
