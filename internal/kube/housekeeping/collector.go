package housekeeping

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	foreground = metav1.FinalizerDeleteDependents
	orphaning  = metav1.FinalizerOrphanDependents
)

// A collector deletes objects whose owners are gone, and sees foreground and orphaning deletions through.
type collector struct {
	*house
	queue work.Queue[address]
}

func collectGarbage(h *house) controller {
	c := &collector{h, newQueue[address](h)}
	return controller{changed: c.changed, served: c.served, work: c.queue.Workers(concurrentWrites, c.collect)}
}

func (c *collector) changed(change change) {
	before, after := change.before, change.after
	if before == after {
		return
	}
	if after != nil {
		c.consider(after)
		if after.awaits(foreground) && !before.awaits(foreground) {
			c.considerDependents(after.uid)
		}
	}
	if before == nil {
		return
	}
	if after == nil || after.uid != before.uid {
		c.considerDependents(before.uid)
	}
	for _, handle := range before.owners {
		if owner, _ := c.find(before, handle.Value()); owner.awaits(foreground) {
			c.queue.Add(owner.address)
		}
	}
}

// served looks again at references that couldn't be followed while their kind was unknown.
func (c *collector) served(r *resource) {
	k := r.version.Load()
	if k.Custom == nil {
		return
	}
	for uid, f := range c.inventory.families {
		if slices.ContainsFunc(f.kinds, func(name string) bool { return strings.EqualFold(name, k.Kind) }) {
			c.considerDependents(uid)
		}
	}
}

func (c *collector) considerDependents(uid types.UID) {
	for dependent := range c.inventory.families.dependents(uid) {
		c.consider(dependent)
	}
}

func (c *collector) consider(o *object) {
	if o.awaits(foreground) || o.awaits(orphaning) || len(c.judge(o).lost) > 0 {
		c.queue.Add(o.address)
	}
}

// find returns the owner that a reference names. If there is none, absent says whether that is certain.
func (c *collector) find(dependent *object, ref owner) (owner *object, absent bool) {
	r := c.inventory.kinds[kindName{ref.apiVersion, ref.kind}]
	if r == nil { // Its CRD may be yet to come, or an aggregated server may have it.
		f := c.inventory.families[ref.uid]
		return nil, f != nil && f.buried
	}
	at := address{resource: r, name: ref.name}
	if r.version.Load().Namespaced {
		if at.namespace = dependent.namespace; at.namespace == "" {
			return nil, false // The reference doesn't say where to look.
		}
	}
	switch found := at.object(); {
	case found == nil:
		return nil, true
	case found.uid == ref.uid:
		return found, false
	default:
		return nil, found.reread == nil
	}
}

// A verdict is what an object's owners mean for it.
type verdict struct {
	// lost are the owners that are gone, or wait for their dependents to go.
	lost []owner
	// kept says that another owner is there.
	kept bool
	// awaited says that an owner waits for its dependents.
	awaited bool
}

// judge finds nothing lost while any owner is in doubt.
func (c *collector) judge(o *object) (v verdict) {
	if o.deleting || o.resource.version.Load().Uncollected {
		return v
	}
	for _, handle := range o.owners {
		switch owner, absent := c.find(o, handle.Value()); {
		case absent:
			v.lost = append(v.lost, handle.Value())
		case owner == nil:
			return verdict{}
		case owner.awaits(foreground):
			v.lost, v.awaited = append(v.lost, handle.Value()), true
		default:
			v.kept = true
		}
	}
	return v
}

func (c *collector) collect(ctx context.Context, at address) error {
	var step func(context.Context) error
	if err := c.inventory.view(ctx, func() { step = c.plan(at.object()) }); err != nil || step == nil {
		return err
	}
	return step(ctx)
}

// plan returns the next step for an object, or nil. The step runs outside the inventory's lock.
func (c *collector) plan(o *object) func(context.Context) error {
	switch {
	case o == nil:
		return nil
	case o.awaits(orphaning):
		// An unreadable dependent would keep its reference, and be collected once it can be read.
		if err := c.inventory.rereadAll(o.namespace); err != nil {
			return func(context.Context) error { return err }
		}
		dependents := slices.Collect(maps.Keys(c.inventory.families.dependents(o.uid)))
		return func(ctx context.Context) error { return c.orphan(ctx, o, dependents) }
	case o.awaits(foreground) && !c.blocked(o):
		return func(ctx context.Context) error { return c.removeFinalizer(ctx, o, foreground) }
	}
	v, dependents := c.judge(o), c.inventory.families.dependents(o.uid)
	policy := metav1.DeletePropagationBackground
	switch {
	case len(v.lost) == 0:
		return nil
	case v.kept:
		return func(ctx context.Context) error {
			return c.disown(ctx, o, func(ref metav1.OwnerReference) bool { return slices.Contains(v.lost, ownerOf(ref)) })
		}
	case v.awaited && len(dependents) > 0:
		policy = metav1.DeletePropagationForeground
		for dependent := range dependents {
			if dependent.awaits(foreground) { // It may be a circle, in which each would wait for the next.
				return func(ctx context.Context) error { return c.unblockAndDelete(ctx, o) }
			}
		}
	case slices.Contains(o.finalizers, orphaning):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(o.finalizers, foreground):
		policy = metav1.DeletePropagationForeground
	}
	return func(ctx context.Context) error { return c.delete(ctx, o, policy) }
}

// blocked reports whether a dependent holds up o's deletion.
func (c *collector) blocked(o *object) bool {
	for dependent := range c.inventory.families.dependents(o.uid) {
		if dependent == o || dependent.resource.version.Load().Uncollected {
			continue
		}
		for _, handle := range dependent.owners {
			if owner, _ := c.find(dependent, handle.Value()); owner == o && handle.Value().blocked {
				return true
			}
		}
	}
	return false
}

// orphan lets an owner go only in a round that finds it without dependents.
func (c *collector) orphan(ctx context.Context, o *object, dependents []*object) error {
	if len(dependents) == 0 {
		return c.removeFinalizer(ctx, o, orphaning)
	}
	err := joined(forEach(ctx, dependents, func(dependent *object) error {
		return c.disown(ctx, dependent, func(ref metav1.OwnerReference) bool { return ref.UID == o.uid })
	}))
	if err == nil {
		c.queue.AddAfter(o.address, gathering)
	}
	return err
}

func (c *collector) disown(ctx context.Context, o *object, drop func(metav1.OwnerReference) bool) error {
	return c.edit(ctx, o, func(obj kind.Object) {
		obj.SetOwnerReferences(orNil(slices.DeleteFunc(obj.GetOwnerReferences(), drop)))
	})
}

// delete deletes an object, provided that it still has the owners and finalizers by which it was judged.
func (c *collector) delete(ctx context.Context, o *object, policy metav1.DeletionPropagation) error {
	obj, err := c.api.Get(ctx, o.ref())
	if err != nil || !judgedAs(obj, o) { // A change has queued it again.
		return work.UnlessNotFound(err)
	}
	return c.deleteAsIs(ctx, o, obj, policy)
}

func (c *collector) unblockAndDelete(ctx context.Context, o *object) error {
	obj, err := c.api.Update(ctx, c.writing(o.ref()), func(obj kind.Object) error {
		if !judgedAs(obj, o) {
			return errOutdated
		}
		owners := obj.GetOwnerReferences()
		for i := range owners {
			if ownerOf(owners[i]).blocked {
				owners[i].BlockOwnerDeletion = new(false)
			}
		}
		obj.SetOwnerReferences(owners)
		return nil
	})
	if errors.Is(err, errOutdated) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return c.deleteAsIs(ctx, o, obj, metav1.DeletePropagationForeground)
}

func (c *collector) deleteAsIs(ctx context.Context, o *object, obj kind.Object, policy metav1.DeletionPropagation) error {
	return work.UnlessNotFound(c.api.Delete(ctx, c.writing(o.ref()), &metav1.DeleteOptions{
		PropagationPolicy: &policy,
		Preconditions:     &metav1.Preconditions{UID: &o.uid, ResourceVersion: new(obj.GetResourceVersion())},
	}))
}

func judgedAs(obj kind.Object, o *object) bool {
	now, _ := readObject(o.address, func() (kind.Ties, error) {
		return kind.Ties{UID: obj.GetUID(), Deleting: obj.GetDeletionTimestamp() != nil, Finalizers: obj.GetFinalizers(), Owners: obj.GetOwnerReferences()}, nil
	})
	return now.sameTies(o)
}
