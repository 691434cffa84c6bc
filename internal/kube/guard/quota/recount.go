package quota

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Tracks reports whether a resource's objects count toward a quota.
func (*Keeper) Tracks(q *corev1.ResourceQuota, resource schema.GroupResource) bool {
	return !uncounted(resource) && len(evaluatorFor(resource, nil).MatchingResources(quota.ResourceNames(q.Spec.Hard))) > 0
}

// Recount puts the limits of a namespace's quotas in force, and sets their usage to what its objects use.
func (k *Keeper) Recount(ctx context.Context, namespace string) error {
	l, release := k.open(namespace)
	defer release()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l.unsettled.Wait()
	for {
		if err := k.recount(ctx, namespace); !overtaken(err) {
			return err
		}
	}
}

func (k *Keeper) recount(ctx context.Context, namespace string) error {
	quotas, err := k.quotas.List(namespace)
	if err != nil || len(quotas) == 0 {
		return err
	}
	evaluators := k.evaluatorsIn(ctx, namespace)
	for _, q := range quotas {
		limited := quota.ResourceNames(q.Spec.Hard)
		status := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: quota.Mask(q.Status.Used, limited)}
		for _, e := range evaluators {
			names := e.MatchingResources(limited)
			if len(names) == 0 {
				continue
			}
			stats, err := e.UsageStats(quota.UsageStatsOptions{Scopes: q.Spec.Scopes, ScopeSelector: q.Spec.ScopeSelector, Resources: names})
			if err != nil {
				return err
			}
			for _, name := range names {
				status.Used[name] = stats.Used[name]
			}
		}
		if quota.Equals(status.Hard, q.Status.Hard) && quota.Equals(status.Used, q.Status.Used) {
			continue
		}
		if err := k.writeStatus(ctx, q, status); err != nil {
			return err
		}
	}
	return nil
}

// evaluatorsIn returns an evaluator for each resource. Each lists its objects once, and only if it is asked.
func (k *Keeper) evaluatorsIn(ctx context.Context, namespace string) map[schema.GroupResource]*evaluator {
	evaluators := map[schema.GroupResource]*evaluator{}
	for _, served := range k.api.Catalog().Served {
		resource := served.GroupResource()
		if evaluators[resource] != nil || !served.Namespaced || !served.Serves("list") || uncounted(resource) {
			continue
		}
		evaluators[resource] = evaluatorFor(resource, sync.OnceValues(func() ([]kind.Object, error) {
			return k.api.List(ctx, kind.Ref{Resource: served.GVR(), Namespace: namespace}, kind.Selector{})
		}))
	}
	return evaluators
}
