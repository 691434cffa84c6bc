package housekeeping

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/housekeeping/work"
)

// recountPause gathers the changes in a namespace, since its writes wait while a recount stores its result.
const recountPause = 100 * time.Millisecond

var resourceQuotas = corev1.SchemeGroupVersion.WithResource("resourcequotas")

// An accountant has the usage of quotas recounted when it may have changed. Admission only ever adds to it.
type accountant struct {
	*house
	queue work.Queue[string]
	// tallies holds the *quota.Tally of each namespace that has quotas.
	tallies sync.Map
}

func countQuotas(h *house) controller {
	a := &accountant{house: h, queue: newQueue[string](h)}
	return controller{changed: a.changed, served: a.served, work: a.queue.Workers(namespaceWorkers, a.recount)}
}

func (a *accountant) changed(c change) {
	found, known := a.tallies.Load(c.namespace)
	counts := known && !c.resource.remote && found.(*quota.Tally).Changed(c.resource.name, c.name, c.object() != nil)
	switch {
	case c.resource.is(resourceQuotas) && (!known || c.before == nil):
		a.queue.Add(c.namespace) // Until it is counted, a quota refuses everything.
	case c.resource.is(resourceQuotas) || counts:
		a.queue.AddAfter(c.namespace, recountPause)
	}
}

func (a *accountant) served(r *resource) {
	for namespace, tally := range a.tallies.Range {
		if tally.(*quota.Tally).Counts(r.name) {
			a.queue.Add(namespace.(string))
		}
	}
}

func (a *accountant) recount(ctx context.Context, namespace string) error {
	if err := a.api.Sync(ctx); err != nil { // The keeper may learn of a new quota after the inventory.
		return err
	}
	if has, err := a.quotas.Has(namespace); err != nil || !has {
		a.tallies.Delete(namespace)
		return err
	}
	found, _ := a.tallies.LoadOrStore(namespace, a.newTally(namespace))
	tally := found.(*quota.Tally)
	if err := a.quotas.Recount(ctx, a.actor, tally); err != nil {
		return err
	}
	if at := tally.NextLapse(); !at.IsZero() {
		a.queue.AddAfter(namespace, max(time.Until(at), recountPause))
	}
	return nil
}

func (a *accountant) newTally(namespace string) *quota.Tally {
	tally := &quota.Tally{Namespace: namespace}
	tally.CatchUp = func(ctx context.Context, whole []schema.GroupResource) error {
		return a.inventory.view(ctx, func() {
			for _, resource := range whole {
				for name := range a.inventory.in(resource.WithVersion(""), namespace) {
					tally.Changed(resource, name, true)
				}
			}
		})
	}
	return tally
}
