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
	"k8s.io/apimachinery/pkg/util/sets"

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
	h.inventory.watcher = h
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
	if k.Custom == nil && !r.remote {
		return
	}
	dependents := map[*object]struct{}{} // Each is judged once, however many owners it has.
	for _, f := range c.inventory.families {
		if f.kind == "" || strings.EqualFold(f.kind, k.Kind) {
			maps.Copy(dependents, f.dependents)
		}
	}
	for dependent := range dependents {
		c.consider(dependent)
	}
}

func (c *collector) considerDependents(uid types.UID) {
	for dependent := range c.inventory.families.dependents(uid) {
		c.consider(dependent)
	}
}

func (c *collector) consider(o *object) {
	if o.awaits(foreground) || o.awaits(orphaning) || c.judge(o, nil).callsForWork() {
		c.queue.Add(o.address)
	}
}

// An absence is why find has no owner to return.
type absence int

const (
	// doubtful is an owner that can't be looked up.
	doubtful absence = iota
	gone
	// unasked is an owner that only its aggregated server can tell of, since the inventory's copy may lag.
	unasked
)

// find returns the owner that a reference names, or else why there is none.
func (c *collector) find(dependent *object, ref owner) (*object, absence) {
	at, known := c.locate(dependent, ref)
	if at.resource == nil { // Its CRD may be yet to come, or its aggregated server may not have answered yet.
		if f := c.inventory.families[ref.uid]; f != nil && f.buried && !c.inventory.delegates(ref.apiVersion) {
			return nil, gone
		}
	}
	if !known {
		return nil, doubtful
	}
	switch found := at.object(); {
	case found != nil && found.uid == ref.uid:
		return found, doubtful
	case at.resource.remote && at.resource.version.Load().Serves("get"):
		return nil, unasked
	case at.resource.remote || found != nil && found.reread != nil:
		return nil, doubtful
	}
	return nil, gone
}

// locate returns where an owner would be, if its reference says.
func (c *collector) locate(dependent *object, ref owner) (at address, known bool) {
	at = address{resource: c.inventory.kinds[kindName{ref.apiVersion, ref.kind}], name: ref.name}
	if at.resource == nil {
		return at, false
	}
	if at.resource.version.Load().Namespaced {
		at.namespace = dependent.namespace
		return at, at.namespace != ""
	}
	return at, true
}

// A verdict is what an object's owners mean for it.
type verdict struct {
	// lost are the owners that are gone, or wait for their dependents to go.
	lost sets.Set[owner]
	// unasked are the owners for which aggregated servers must be asked first.
	unasked map[owner]address
	// kept says that another owner is there.
	kept bool
	// awaited says that an owner waits for its dependents.
	awaited bool
}

func (v verdict) callsForWork() bool { return len(v.lost)+len(v.unasked) > 0 }

// answers holds what aggregated servers have just said of owners. One that doesn't exist is nil.
type answers map[owner]*object

// judge finds nothing lost while any owner is in doubt.
func (c *collector) judge(o *object, answered answers) (v verdict) {
	if o.deleting || !o.resource.collected() {
		return v
	}
	for _, handle := range o.owners {
		ref := handle.Value()
		found, why := c.find(o, ref)
		if answer, asked := answered[ref]; asked && why == unasked {
			found, why = answer, gone
		}
		switch {
		case found == nil && why == doubtful:
			return verdict{}
		case found == nil && why == unasked:
			if v.unasked == nil {
				v.unasked = map[owner]address{}
			}
			v.unasked[ref], _ = c.locate(o, ref)
		case found == nil || found.awaits(foreground):
			if v.lost == nil {
				v.lost = sets.New[owner]()
			}
			v.lost.Insert(ref)
			v.awaited = v.awaited || found != nil
		default:
			v.kept = true
		}
	}
	return v
}

func (c *collector) collect(ctx context.Context, at address) error { return c.advance(ctx, at, nil) }

func (c *collector) advance(ctx context.Context, at address, answered answers) error {
	var step func(context.Context) error
	if err := c.inventory.view(ctx, func() { step = c.plan(at.object(), answered) }); err != nil || step == nil {
		return err
	}
	return step(ctx)
}

// plan returns the next step for an object, or nil. The step runs outside the inventory's lock.
func (c *collector) plan(o *object, answered answers) func(context.Context) error {
	switch {
	case o == nil:
		return nil
	case o.awaits(orphaning):
		// An unreadable dependent would keep its reference, and be collected once it can be read.
		if err := c.inventory.rereadAll(o.namespace); err != nil {
			return func(context.Context) error { return err }
		}
		dependents := slices.Collect(maps.Keys(c.inventory.families.dependents(o.uid)))
		remotes, undiscovered := c.inventory.remotesWith(watchable)
		return func(ctx context.Context) error {
			if len(dependents) > 0 {
				return c.orphan(ctx, o, dependents)
			}
			return c.orphanRemote(ctx, o, remotes, undiscovered)
		}
	case o.awaits(foreground) && !c.blocked(o):
		return func(ctx context.Context) error { return c.removeFinalizer(ctx, o, foreground) }
	}
	v, dependents := c.judge(o, answered), c.inventory.families.dependents(o.uid)
	policy := metav1.DeletePropagationBackground
	switch {
	case len(v.unasked) > 0:
		return func(ctx context.Context) error { return c.askForOwners(ctx, o, v.unasked, answered) }
	case len(v.lost) == 0:
		return nil
	case v.kept:
		return func(ctx context.Context) error {
			return c.disown(ctx, o, func(ref metav1.OwnerReference) bool { return v.lost.Has(ownerOf(ref)) })
		}
	case v.awaited && len(dependents) > 0:
		policy = metav1.DeletePropagationForeground
		for dependent := range dependents {
			if dependent.awaits(foreground) { // It may be a circle, in which each would wait for the next.
				return func(ctx context.Context) error { return c.unblockAndDelete(ctx, o) }
			}
		}
	case o.orphaning:
		policy = metav1.DeletePropagationOrphan
	case o.foreground:
		policy = metav1.DeletePropagationForeground
	}
	return func(ctx context.Context) error { return c.deleteAsJudged(ctx, o, policy) }
}

// blocked reports whether a dependent holds up o's deletion.
func (c *collector) blocked(o *object) bool {
	for dependent := range c.inventory.families.dependents(o.uid) {
		if dependent == o || !dependent.resource.collected() {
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

// deleteAsJudged deletes an object, provided that it still has the owners and finalizers by which it was judged.
func (c *collector) deleteAsJudged(ctx context.Context, o *object, policy metav1.DeletionPropagation) error {
	obj, err := c.get(ctx, o.address)
	if err != nil || !judgedAs(obj, o) { // A change has queued it again.
		return work.UnlessNotFound(err)
	}
	return c.deleteAsIs(ctx, o, obj, policy)
}

func (c *collector) unblockAndDelete(ctx context.Context, o *object) error {
	obj, err := c.update(ctx, o.address, func(obj kind.Object) error {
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
	return work.UnlessNotFound(c.delete(ctx, o.address, &metav1.DeleteOptions{
		PropagationPolicy: &policy,
		Preconditions:     &metav1.Preconditions{UID: &o.uid, ResourceVersion: new(obj.GetResourceVersion())},
	}))
}

func judgedAs(obj kind.Object, o *object) bool { return objectOf(o.resource, obj).sameLifecycle(o) }
