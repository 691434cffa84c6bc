package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
)

// An EtcdRestore is carried out by its cluster's rounds, so that one plan decides everything about a cluster.

func clusterOfRestore(_ context.Context, object client.Object) []reconcile.Request {
	name := object.(*api.EtcdRestore).Spec.EtcdCluster.Name
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: string(name)}}}
}

func subjectOf(restore *api.EtcdRestore) api.Subject {
	return api.Subject("EtcdRestore " + restore.Name + " (" + string(restore.UID) + ")")
}

// openRestores returns a cluster's restores that have not ended, oldest first.
func openRestores(ctx context.Context, reader client.Reader, cluster client.ObjectKey) (open []*api.EtcdRestore, err error) {
	var all api.EtcdRestoreList
	err = reader.List(ctx, &all, client.InNamespace(cluster.Namespace))
	for _, restore := range all.Items {
		outcome := meta.FindStatusCondition(restore.Status.Conditions, api.Succeeded)
		// One that the CoreOS operator ended has no condition.
		isOpen := outcome == nil && !restore.Status.Succeeded && restore.Status.Reason == "" || outcome != nil && outcome.Status == metav1.ConditionUnknown
		if isOpen && string(restore.Spec.EtcdCluster.Name) == cluster.Name && restore.DeletionTimestamp == nil {
			open = append(open, &restore)
		}
	}
	slices.SortFunc(open, func(a, b *api.EtcdRestore) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return open, err
}

func (r *round) observeRestores(ctx context.Context) (err error) {
	r.restores, err = openRestores(ctx, r.reader, client.ObjectKeyFromObject(r.cluster))
	if restore := r.pendingRestore(); restore != nil {
		r.observed.Restore = subjectOf(restore)
	}
	return err
}

// pendingRestore is nil until the ledger's last outcome has been copied to its restore, which would otherwise run twice.
func (r *round) pendingRestore() *api.EtcdRestore {
	last := r.observed.Ledger.LastRestore
	if len(r.restores) == 0 || last != nil && slices.ContainsFunc(r.restores, func(x *api.EtcdRestore) bool { return subjectOf(x) == last.Subject }) {
		return nil
	}
	return r.restores[0]
}

// reportRestores runs after the ledger has been written.
func (r *round) reportRestores(ctx context.Context, step plan.Step) (err error) {
	last := cmp.Or(r.status.Ledger.LastRestore, &api.RestoreOutcome{})
	for _, restore := range r.restores {
		switch ended := subjectOf(restore) == last.Subject; {
		case ended && last.Failure != "":
			err = errors.Join(err, r.setRestore(ctx, restore, metav1.ConditionFalse, "RestoreFailed", last.Failure))
		case ended:
			err = errors.Join(err, r.setRestore(ctx, restore, metav1.ConditionTrue, "Restored", r.status.Ledger.LastRecovery))
		case !step.Acts():
			err = errors.Join(err, r.setRestore(ctx, restore, metav1.ConditionUnknown, cmp.Or(step.Reason, "Queued"), step.Message))
		}
	}
	return err
}

// reportMissingCluster leaves restores open, since a cluster and its restore may be applied in either order.
func (o *operator) reportMissingCluster(ctx context.Context, cluster client.ObjectKey) error {
	restores, err := openRestores(ctx, o.client, cluster)
	for _, restore := range restores {
		err = errors.Join(err, o.setRestore(ctx, restore, metav1.ConditionUnknown, clusterNotFound,
			"the EtcdCluster "+cluster.Name+" does not exist: create it, and it will start from this backup"))
	}
	return err
}

const clusterNotFound = "ClusterNotFound"

// setRestore fills status.reason only with what is wrong, since clients of the CoreOS operator read it as a failure.
func (o *operator) setRestore(ctx context.Context, restore *api.EtcdRestore, outcome metav1.ConditionStatus, reason, message string) error {
	before := restore.Status.DeepCopy()
	setCondition(&restore.Status.Conditions, restore, api.Succeeded, outcome, reason, message)
	restore.Status.Succeeded, restore.Status.Reason = outcome == metav1.ConditionTrue, ""
	if outcome == metav1.ConditionFalse || reason == clusterNotFound {
		restore.Status.Reason = message
	}
	if slices.Equal(before.Conditions, restore.Status.Conditions) {
		return nil
	}
	return o.client.Status().Update(ctx, restore)
}
