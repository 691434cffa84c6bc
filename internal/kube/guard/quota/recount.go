package quota

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Has reports whether a namespace has a quota.
func (k *Keeper) Has(namespace string) (bool, error) {
	quotas, err := k.quotas.List(namespace)
	return len(quotas) > 0, err
}

// Recount puts the limits of a namespace's quotas in force, and sets their usage to what its objects use.
func (k *Keeper) Recount(ctx context.Context, as *kind.Actor, t *Tally) error {
	// Most of the reading is done before the turn, for which the namespace's writes wait. Within it, only what changed meanwhile is left.
	if _, err := k.count(ctx, t); err != nil {
		return err
	}
	l, release := k.open(t.Namespace)
	defer release()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l.unsettled.Wait()
	for {
		if err := k.recount(ctx, as, t); !overtaken(err) {
			return err
		}
	}
}

// count reads the quotas before the objects, so that a charge which another server makes in between overtakes the recount.
func (k *Keeper) count(ctx context.Context, t *Tally) ([]*corev1.ResourceQuota, error) {
	quotas, err := k.quotas.List(t.Namespace)
	if err != nil {
		return nil, err
	}
	return quotas, t.update(ctx, k, quotas)
}

func (k *Keeper) recount(ctx context.Context, as *kind.Actor, t *Tally) error {
	quotas, err := k.count(ctx, t)
	if err != nil {
		return err
	}
	for _, q := range quotas {
		status := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: t.usedOf(q)}
		if quota.Equals(status.Hard, q.Status.Hard) && quota.Equals(status.Used, q.Status.Used) {
			continue
		}
		if err := k.writeStatus(ctx, as, q, status); err != nil {
			return err
		}
	}
	return nil
}
