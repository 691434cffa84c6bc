package workloads

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	historyAnnotation  = "deployment.kubernetes.io/revision-history"
	desiredAnnotation  = "deployment.kubernetes.io/desired-replicas"
	maxAnnotation      = "deployment.kubernetes.io/max-replicas"
	// maxHistoryBytes bounds the list of the earlier revisions that a ReplicaSet has been.
	maxHistoryBytes = 2000
)

type replicaSet = appsv1.ReplicaSet

// A rollout is one round of a Deployment. Its ReplicaSets are as the round's last write left them.
type rollout struct {
	*controller
	d *appsv1.Deployment
	// status is the one that the round will write.
	status *appsv1.DeploymentStatus
	// newest has the Deployment's template, and is nil until that is made. Old are the others, the oldest first.
	newest *replicaSet
	old    []*replicaSet
}

func addDeployments(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.Deployments, "deployment-controller", c.deploymentRound)
	cluster.Owns(c.Deployments, c.ReplicaSets, c.queue)
	// Recreate waits for the old Pods to go, which their ReplicaSet's status may not show.
	c.Pods.OnChange(func(before, after *corev1.Pod) {
		if before == nil || after != nil && !cluster.HasEnded(after) {
			return
		}
		if rs, found := cluster.OwnerOf(c.ReplicaSets, before); found {
			if d, found := cluster.OwnerOf(c.Deployments, rs); found && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
				c.queue.Add(cluster.KeyOf(d))
			}
		}
	})
}

func (c *controller) deploymentRound(ctx context.Context, d *appsv1.Deployment) error {
	sets, err := cluster.Claim(ctx, c.Deployments, d, c.ReplicaSets, cluster.Selects[*replicaSet](cluster.Selector(d.Spec.Selector)))
	if err != nil {
		return err
	}
	slices.SortFunc(sets, oldestFirst)
	r := &rollout{controller: c, d: d, status: d.Status.DeepCopy(), old: sets}
	if at := slices.IndexFunc(sets, func(rs *replicaSet) bool { return sameTemplate(rs.Spec.Template, d.Spec.Template) }); at >= 0 {
		r.newest, r.old = sets[at], slices.Delete(slices.Clone(sets), at, at+1)
	}
	rolling := false
	if cluster.Alive(d) {
		r.notePause()
		rolling = !d.Spec.Paused && !r.isRescaled()
		err = r.act(ctx, rolling)
	}
	if err == nil {
		r.count()
		if rolling {
			r.noteProgress()
		}
	}
	_, statusErr := c.Deployments.UpdateStatus(ctx, d, func(d *appsv1.Deployment) {
		// Through the status, the annotation doesn't count as a new generation.
		if d.Status = *r.status; r.newest != nil && r.newest.Annotations[revisionAnnotation] != "" {
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, revisionAnnotation, r.newest.Annotations[revisionAnnotation])
		}
	})
	if err = cmp.Or(err, statusErr); err == nil && cluster.Alive(d) && (d.Spec.Paused || r.isComplete()) {
		return r.pruneHistory(ctx)
	}
	return err
}

func (r *rollout) act(ctx context.Context, rolling bool) error {
	if r.newest != nil {
		if err := r.refreshNewest(ctx); err != nil {
			return err
		}
	}
	switch {
	case !rolling:
		return r.rescale(ctx)
	case r.d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return r.recreate(ctx)
	}
	return r.roll(ctx)
}

func sameTemplate(a, b corev1.PodTemplateSpec) bool {
	for _, t := range []*corev1.PodTemplateSpec{&a, &b} {
		t.Labels = maps.Clone(t.Labels)
		delete(t.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	return equality.Semantic.DeepEqual(a, b)
}

func (r *rollout) all() []*replicaSet {
	if r.newest == nil {
		return r.old
	}
	return append(slices.Clip(r.old), r.newest)
}

// numberIn reads a ReplicaSet's annotation. One that is no number is absent.
func numberIn(rs *replicaSet, annotation string) (n int64, found bool) {
	n, err := strconv.ParseInt(rs.Annotations[annotation], 10, 64)
	return n, err == nil
}

func revisionOf(rs *replicaSet) int64 {
	revision, _ := numberIn(rs, revisionAnnotation)
	return revision
}

// annotate gives the newest ReplicaSet the Deployment's annotations, and the next revision unless it has the highest.
func (r *rollout) annotate(rs *replicaSet) {
	copied := cluster.Merged(r.d.Annotations)
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, revisionAnnotation, historyAnnotation, desiredAnnotation, maxAnnotation, appsv1.DeprecatedRollbackTo} {
		delete(copied, key)
	}
	rs.Annotations = cluster.Merged(rs.Annotations, copied)
	next := int64(1)
	for _, old := range r.old {
		next = max(next, revisionOf(old)+1)
	}
	if revisionOf(rs) >= next {
		return
	}
	if earlier := rs.Annotations[revisionAnnotation]; earlier != "" {
		history := strings.TrimPrefix(rs.Annotations[historyAnnotation]+","+earlier, ",")
		for len(history) > maxHistoryBytes {
			_, history, _ = strings.Cut(history, ",")
		}
		rs.Annotations[historyAnnotation] = history
	}
	rs.Annotations[revisionAnnotation] = strconv.FormatInt(next, 10)
}

func (r *rollout) refreshNewest(ctx context.Context) error {
	updated, err := r.ReplicaSets.Update(ctx, r.newest, func(rs *replicaSet) {
		r.annotate(rs)
		rs.Spec.MinReadySeconds = r.d.Spec.MinReadySeconds
	})
	if err != nil {
		return err
	}
	if r.newest = updated; r.condition(appsv1.DeploymentProgressing) == nil {
		r.setProgress(corev1.ConditionTrue, "FoundNewReplicaSet", "Found new replica set %q", updated.Name)
	}
	return nil
}

func (r *rollout) createNewest(ctx context.Context) error {
	d, hash := r.d, templateHash(level.Served(), &r.d.Spec.Template, r.status.CollisionCount)
	hashLabel := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	rs := &replicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name[:min(len(d.Name), validation.DNS1123SubdomainMaxLength-1-len(hash))] + "-" + hash,
			OwnerReferences: cluster.ControlledBy(d), Labels: cluster.Merged(d.Spec.Template.Labels, hashLabel),
		},
		Spec: appsv1.ReplicaSetSpec{MinReadySeconds: d.Spec.MinReadySeconds, Template: d.Spec.Template, Selector: &metav1.LabelSelector{
			MatchLabels: cluster.Merged(d.Spec.Selector.MatchLabels, hashLabel), MatchExpressions: d.Spec.Selector.MatchExpressions,
		}},
	}
	rs.Spec.Template.Labels = rs.Labels
	r.annotate(rs)
	r.setSize(rs, r.grown(0))
	created, err := r.ReplicaSets.Create(ctx, rs)
	switch {
	case err == nil:
		r.newest = created
		r.setProgress(corev1.ConditionTrue, "NewReplicaSetCreated", "Created new replica set %q", rs.Name)
		r.noteScaling(ctx, created, 0)
	case apierrors.IsAlreadyExists(err): // It isn't ours with this template, or the round would have found it.
		r.status.CollisionCount = new(ptr.Deref(r.status.CollisionCount, 0) + 1)
	case !cluster.NamespaceIsEnding(err):
		const reason, message = "ReplicaSetCreateError", "Failed to create new replica set %q: %v"
		r.setProgress(corev1.ConditionFalse, reason, message, rs.Name, err)
		r.Warn(ctx, d, reason, message, rs.Name, err)
	}
	return err
}

// pruneHistory deletes the lowest revisions beyond the limit, once they have no Pods.
func (r *rollout) pruneHistory(ctx context.Context) error {
	kept := cluster.Filter(r.old, cluster.Alive)
	slices.SortStableFunc(kept, func(a, b *replicaSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	surplus := kept[:max(0, len(kept)-int(*r.d.Spec.RevisionHistoryLimit))]
	return cluster.ForEach(surplus, func(rs *replicaSet) error {
		if sizeOf(rs) > 0 || rs.Status.Replicas > 0 || rs.Generation > rs.Status.ObservedGeneration {
			return nil
		}
		return r.ReplicaSets.Delete(ctx, rs)
	})
}
