package housekeeping

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// askAgainAfter is how often an owner is asked for that exists, but that no watch has shown.
const askAgainAfter = 5 * time.Minute

// askForOwners asks aggregated servers for an object's owners, and judges it again on their answers.
func (c *collector) askForOwners(ctx context.Context, o *object, owners map[owner]address, earlier answers) error {
	answered := answers{}
	maps.Copy(answered, earlier)
	for ref, at := range owners {
		target := at.ref()
		target.Resource.Version = schema.FromAPIVersionAndKind(ref.apiVersion, ref.kind).Version // Versions may be on different servers.
		obj, err := c.getRemote(ctx, target)
		switch {
		case err == nil && obj.GetUID() == ref.uid:
			answered[ref] = objectOf(at.resource, obj)
			c.queue.AddAfter(o.address, askAgainAfter)
		case err == nil && obj.GetUID() != "", apierrors.IsNotFound(err):
			answered[ref] = nil
		case err == nil:
			return nil // Without a UID it can't be told from the owner.
		default:
			return fmt.Errorf("ask for the owner %s: %w", at, err)
		}
	}
	var unchanged bool
	if err := c.inventory.view(ctx, func() { unchanged = o.object() == o }); err != nil || !unchanged { // A change has queued it again.
		return err
	}
	return c.advance(ctx, o.address, answered)
}

// orphanRemote looks for dependents on the aggregated servers themselves before it lets an owner go.
// One that the inventory hadn't heard of yet would keep its reference, and then be collected.
func (c *collector) orphanRemote(ctx context.Context, o *object, remotes []*resource, undiscovered []kind.Delegation) error {
	for _, d := range undiscovered {
		if d.Resources == nil {
			return fmt.Errorf("the aggregated server of %s has never answered, and may have dependents", d.GroupVersion)
		}
	}
	var dependents []*object
	for _, r := range remotes {
		if o.namespace != "" && !r.version.Load().Namespaced {
			continue
		}
		_, err := c.listRemote(ctx, r, o.namespace, func(obj metav1.Object) {
			if slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == o.uid }) {
				dependents = append(dependents, objectOf(r, obj))
			}
		})
		if err != nil {
			return fmt.Errorf("look for dependents among %s: %w", r.name, err)
		}
	}
	return c.orphan(ctx, o, dependents)
}
