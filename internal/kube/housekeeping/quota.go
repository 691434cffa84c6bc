package housekeeping

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// recountPause gathers the changes in a namespace, since each recount reads all that its quotas track.
	recountPause = 100 * time.Millisecond
	// recountShare keeps the recounts of a large, busy namespace to one part in so many of the time.
	recountShare = 10
)

var resourceQuotas = corev1.SchemeGroupVersion.WithResource("resourcequotas")

// An accountant has the usage of quotas recounted when it may have changed. Admission only ever adds to it.
type accountant struct {
	*house
	queue work.Queue[string]
	// books holds the *book of each namespace that has quotas.
	books sync.Map
}

// A book is what the last recount of a namespace found. It never changes.
type book struct {
	quotas []*corev1.ResourceQuota
	pause  time.Duration
}

func countQuotas(h *house) controller {
	a := &accountant{house: h, queue: newQueue[string](h)}
	return controller{changed: a.changed, served: a.served, work: a.queue.Workers(namespaceWorkers, a.recount)}
}

func (a *accountant) changed(c change) {
	found, _ := a.books.Load(c.namespace)
	b, known := found.(*book)
	switch {
	case c.resource.is(resourceQuotas) && (!known || c.before == nil):
		a.queue.Add(c.namespace) // Until it is counted, a quota refuses everything.
	case known && (c.resource.is(resourceQuotas) || a.tracks(b, c.resource)):
		a.queue.AddAfter(c.namespace, b.pause)
	}
}

func (a *accountant) served(r *resource) {
	a.books.Range(func(namespace, b any) bool {
		if a.tracks(b.(*book), r) {
			a.queue.Add(namespace.(string))
		}
		return true
	})
}

func (a *accountant) tracks(b *book, r *resource) bool {
	return slices.ContainsFunc(b.quotas, func(q *corev1.ResourceQuota) bool { return a.quotas.Tracks(q, r.name) })
}

func (a *accountant) recount(ctx context.Context, namespace string) error {
	quotas, err := kind.List[*corev1.ResourceQuota](ctx, a.api, kind.Ref{Resource: resourceQuotas, Namespace: namespace}, kind.Selector{})
	if err != nil {
		return err
	}
	if len(quotas) == 0 {
		a.books.Delete(namespace)
		return nil
	}
	a.books.Store(namespace, &book{quotas, recountPause}) // First, so that no change falls between the count and the book.
	began := time.Now()
	if err := a.quotas.Recount(ctx, namespace); err != nil {
		return err
	}
	a.books.Store(namespace, &book{quotas, max(recountPause, min(recountShare*time.Since(began), work.SlowestRetry))})
	return a.awaitOverduePods(ctx, namespace)
}

// awaitOverduePods plans a recount for when a deleted Pod stops counting although its node never lets it go.
func (a *accountant) awaitOverduePods(ctx context.Context, namespace string) error {
	var deleted []*object
	err := a.inventory.view(ctx, func() {
		for _, o := range a.inventory.in(pods, namespace) {
			if o.deleting {
				deleted = append(deleted, o)
			}
		}
	})
	for _, o := range deleted {
		if pod, err := a.api.Get(ctx, o.ref()); err == nil && pod.GetDeletionTimestamp() != nil && pod.GetDeletionGracePeriodSeconds() != nil {
			grace := time.Duration(*pod.GetDeletionGracePeriodSeconds()) * time.Second
			if wait := time.Until(pod.GetDeletionTimestamp().Add(grace)); wait > 0 {
				a.queue.AddAfter(namespace, wait+recountPause)
			}
		}
	}
	return err
}
