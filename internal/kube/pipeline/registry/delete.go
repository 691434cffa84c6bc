package registry

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// deleteWorkers is how many deletes of one collection are under way at once, so that they share syncs.
const deleteWorkers = 32

// Delete removes the object or starts its deletion, and reports whether it is gone.
func (e *Endpoint) Delete(c *Call, options *metav1.DeleteOptions) (item codec.Item, gone bool, err error) {
	c.Options = options
	if e.Kind.OrphanWarning != "" && options.PropagationPolicy == nil && options.OrphanDependents == nil { //nolint:staticcheck // Clients still send it.
		warning.AddWarning(c, "", e.Kind.OrphanWarning)
	}
	var marked kind.Object
	item, err = e.retry(c, func(current *cache.Entry) (item codec.Item, err error) {
		if current == nil {
			return item, e.notFound(c)
		}
		if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
			if gone, err = e.deleteUnsafely(c, current, options); gone {
				return deletedStatus(e.Kind, c.Name, ""), err
			}
		}
		obj, err := e.admitDelete(c, current, options)
		if err != nil {
			return item, err
		}
		var state deletionState
		item, state, err = e.delete(c, current, obj, options.DeepCopy())
		if gone, marked = state != deletionPending, nil; state == deletionMarked {
			marked = obj
		}
		return item, err
	})
	if err == nil && marked != nil && !c.DryRun {
		item, err = e.removeMarked(c, marked, item)
	}
	return item, gone && err == nil, adviseUnsafeDelete(err)
}

// admitDelete returns the entry's object, if it may be deleted.
func (e *Endpoint) admitDelete(c *Call, current *cache.Entry, options *metav1.DeleteOptions) (kind.Object, error) {
	obj, err := e.decode(c, current)
	if err != nil {
		return nil, err
	}
	if e.Kind.Refuse != nil {
		if err := e.Kind.Refuse(obj); err != nil {
			return nil, err
		}
	}
	if err := checkPreconditions(e.Kind, obj, options.Preconditions); err != nil {
		return nil, err
	}
	if e.Kind.GracePeriod != nil && obj.GetDeletionTimestamp() == nil { // Admission sees the period that will apply.
		effective := options.DeepCopy()
		e.Kind.GracePeriod(obj, effective)
		c.Options = effective
	}
	if err := e.mutate(c, admission.Delete, nil, obj); err != nil {
		return nil, err
	}
	return obj, e.validate(c, admission.Delete, nil, obj)
}

// A deletionState is where a delete leaves its object.
type deletionState int

const (
	deletionPending deletionState = iota // it waits for finalizers, or for its grace period
	deletionMarked                       // watchers have seen its deletion timestamp, and it goes next
	deletionDone
)

func (e *Endpoint) delete(c *Call, current *cache.Entry, obj kind.Object, options *metav1.DeleteOptions) (codec.Item, deletionState, error) {
	if e.Kind.Terminate != nil && obj.GetDeletionTimestamp() == nil {
		obj.SetDeletionTimestamp(new(metav1.Now()))
		obj.SetFinalizers(collectorFinalizers(e.Kind, obj, options))
		e.Kind.Terminate(obj)
		item, err := e.store(c, obj, current)
		return item, deletionPending, err
	}
	grace := applyGrace(e.Kind, obj, options)
	if grace == graceRunning || isHeld(e.Kind, obj) {
		item, err := e.item(c, current)
		return item, deletionPending, err
	}
	obj.SetFinalizers(collectorFinalizers(e.Kind, obj, options))
	finalizing := len(obj.GetFinalizers()) > 0
	if grace == graceNone && finalizing {
		markDeleting(obj, time.Now(), 0)
	}
	if grace == graceChanged || finalizing {
		state := deletionPending
		if !finalizing && *obj.GetDeletionGracePeriodSeconds() == 0 {
			state = deletionMarked
		}
		// The store may refuse the timestamp, but never the removal. Only finalizers are worth keeping the object for.
		item, err := e.store(c, obj, current)
		_, unfit := errors.AsType[unfitError](err)
		_, full := errors.AsType[*fullError](err)
		if skip := unfit && !finalizing || full && state == deletionMarked; !skip {
			return item, state, err
		}
		if state == deletionPending {
			c.warn("the object was removed without its grace period, since it is too large to be stored with a deletion timestamp")
		}
	}
	item, err := e.remove(c, current, obj)
	if err == nil && !e.Kind.ReturnDeleted {
		item = deletedStatus(e.Kind, obj.GetName(), obj.GetUID())
	}
	return item, deletionDone, err
}

// removeMarked removes an object whose grace period was just set to zero, unless someone else got there first.
func (e *Endpoint) removeMarked(c *Call, marked kind.Object, asMarked codec.Item) (codec.Item, error) {
	return e.retry(c, func(current *cache.Entry) (codec.Item, error) {
		if current == nil {
			return asMarked, nil
		}
		obj, err := e.decode(c, current)
		if err != nil || obj.GetUID() != marked.GetUID() {
			return asMarked, err
		}
		return e.remove(c, current, obj)
	})
}

// remove takes an entry out of the store, and returns it under the revision of its removal.
func (e *Endpoint) remove(c *Call, current *cache.Entry, obj kind.Object) (codec.Item, error) {
	if c.DryRun {
		return e.item(c, current)
	}
	revision, err := e.erase(c, current)
	if err != nil {
		return codec.Item{}, err
	}
	if e.Kind.Release != nil {
		e.Kind.Release(&c.Request, obj)
	}
	obj.SetResourceVersion(fmt.Sprint(revision))
	return codec.Item{Object: obj}, nil
}

// DeleteCollection deletes what the query lists, and returns that list.
func (e *Endpoint) DeleteCollection(c *Call, query Query, options *metav1.DeleteOptions) (*Page, error) {
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		if err := refuseUnsafeCollection(); err != nil {
			return nil, err
		}
		options.IgnoreStoreReadErrorWithClusterBreakingPotential = nil
	}
	if query.ResourceVersion != "" { // Such a list takes whatever the cache has.
		if err := e.served.cache.Sync(c); err != nil {
			return nil, err
		}
	}
	page, err := e.List(c, query)
	if err != nil {
		return nil, err
	}
	workers, ctx := errgroup.WithContext(c)
	workers.SetLimit(deleteWorkers)
	for _, entry := range page.entries {
		if ctx.Err() != nil {
			break
		}
		one := *c
		one.Namespace, one.Name = entry.Names()
		workers.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil { // This goroutine has no handler above it.
					err = apierrors.NewInternalError(fmt.Errorf("deleting %s panicked: %v", one.key(), cause))
				}
			}()
			if _, _, err := e.Delete(&one, options); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	return page, c.Err()
}
