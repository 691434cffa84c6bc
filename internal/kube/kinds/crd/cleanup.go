package crd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// concurrentDeletes lets the deletes of one CRD's instances share the store's syncs.
const concurrentDeletes = 16

func markForCleanup(obj *crd) {
	if !apihelpers.CRDHasFinalizer(obj, apiextv1.CustomResourceCleanupFinalizer) {
		obj.Finalizers = append(obj.Finalizers, apiextv1.CustomResourceCleanupFinalizer)
	}
	setCondition(obj, apiextv1.Terminating, true, "InstanceDeletionPending",
		"CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon")
}

func awaitsCleanup(obj *crd) bool {
	return obj.DeletionTimestamp != nil && apihelpers.CRDHasFinalizer(obj, apiextv1.CustomResourceCleanupFinalizer)
}

// cleanUp deletes a CRD's instances, and lets the CRD go if none is left. It never waits for
// their finalizers: the last instance to go queues the CRD again.
func (c *Controller) cleanUp(ctx context.Context, obj *crd) error {
	if c.builtinPrefixes.Has(prefixOf(obj)) {
		return c.letGo(ctx, obj, "OverlappingBuiltInResource", "instances overlap with built-in resources in storage")
	}
	if !isTrue(obj, apiextv1.Established) {
		return c.letGo(ctx, obj, "NeverEstablished", "resource was never established")
	}
	d := c.definition(obj.Name)
	if d == nil || !d.servesSameAs(obj) || !d.instances.isClosed() {
		return nil // The observer is about to see this change, and will queue the CRD again.
	}
	done, err := d.instances.deleteAll(ctx, c.api, d.resource.Stored())
	switch {
	case err != nil:
		return errors.Join(err, c.reportCleanup(ctx, obj, "InstanceDeletionFailed", fmt.Sprintf("could not issue all deletes: %v", err)))
	case !done:
		return c.reportCleanup(ctx, obj, "InstanceDeletionInProgress", "CustomResource deletion is in progress")
	}
	return c.letGo(ctx, obj, "InstanceDeletionCompleted", "removed all instances")
}

func (c *Controller) reportCleanup(ctx context.Context, obj *crd, reason, message string) error {
	// Each write queues the CRD again, so a failure whose wording varies must not be written anew.
	if now := apihelpers.FindCRDCondition(obj, apiextv1.Terminating); now != nil && now.Reason == reason {
		return nil
	}
	return c.updateStatus(ctx, obj, func(obj *crd) { setCondition(obj, apiextv1.Terminating, true, reason, message) })
}

func (c *Controller) letGo(ctx context.Context, obj *crd, reason, message string) error {
	return c.updateStatus(ctx, obj, func(obj *crd) {
		setCondition(obj, apiextv1.Terminating, false, reason, message)
		apihelpers.CRDRemoveFinalizer(obj, apiextv1.CustomResourceCleanupFinalizer)
	})
}

// updateStatus changes a CRD, unless another of the same name has taken its place.
func (c *Controller) updateStatus(ctx context.Context, obj *crd, change func(*crd)) error {
	ref := refTo(obj.Name)
	ref.Subresource = "status"
	_, err := kind.Update(ctx, c.api, ref, func(current *crd) error {
		if current.UID == obj.UID {
			change(current)
		}
		return nil
	})
	return err
}

// instances counts a CRD's objects out. It outlives the changes of the CRD's spec,
// because a create may still be on its way through the resource that was replaced.
type instances struct {
	// wake queues the CRD.
	wake func()
	// stopObserving belongs to the one worker that holds the CRD.
	stopObserving func()

	mu       sync.Mutex
	closed   bool
	creating int
}

func (in *instances) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

func (in *instances) isClosed() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.closed
}

func (in *instances) isQuiet() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.creating == 0
}

// admit counts a create in. Otherwise one that began before the CRD's deletion could be
// stored after the cleanup, and its object would come back with the next CRD of that name.
func (in *instances) admit(r *kind.Request, obj, old *object) (finish func(kind.Outcome), err error) {
	if old != nil {
		return func(kind.Outcome) {}, nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil, apierrors.NewForbidden(r.Resource.GroupResource(), obj.GetName(),
			errors.New("create not allowed while custom resource definition is terminating"))
	}
	in.creating++
	return func(kind.Outcome) {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.creating--; in.closed {
			in.wake()
		}
	}, nil
}

// deleteAll asks for the deletion of every object of a kind, and reports whether all are gone.
func (in *instances) deleteAll(ctx context.Context, api kind.API, k *kind.Kind) (done bool, err error) {
	quiet := in.isQuiet()
	if err := api.Sync(ctx); err != nil {
		return false, err
	}
	remaining, err := in.observe(api, k)
	if err != nil {
		return false, err
	}
	var deletes errgroup.Group
	deletes.SetLimit(concurrentDeletes)
	for _, name := range remaining() {
		deletes.Go(func() error {
			err := api.Delete(ctx, kind.Ref{Resource: k.GVR(), Namespace: name.Namespace, Name: name.Name}, &metav1.DeleteOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	err = deletes.Wait()
	return quiet && len(remaining()) == 0, err
}

// observe follows which objects exist, and wakes the CRD when the last one goes or a new one comes.
func (in *instances) observe(api kind.API, k *kind.Kind) (remaining func() []types.NamespacedName, err error) {
	if in.stopObserving != nil {
		in.stopObserving()
	}
	var (
		present = sets.New[types.NamespacedName]()
		listed  bool
	)
	in.stopObserving, err = api.Observe(k.GVR(), func(change kind.Change) {
		in.mu.Lock()
		defer in.mu.Unlock()
		name := types.NamespacedName{Namespace: change.Namespace, Name: change.Name}
		arrived := listed && !present.Has(name)
		if change.Deleted {
			present.Delete(name)
		} else {
			present.Insert(name)
		}
		if arrived || len(present) == 0 {
			in.wake()
		}
	})
	return func() []types.NamespacedName {
		in.mu.Lock()
		defer in.mu.Unlock()
		listed = true
		return present.UnsortedList()
	}, err
}
