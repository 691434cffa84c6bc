package workloads

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// replicaSpec is what a ReplicaSet and a ReplicationController have in common.
type replicaSpec struct {
	replicas, minReadySeconds int32
	selector                  labels.Selector
	template                  *corev1.PodTemplateSpec
}

// A replicaReport is what a round leaves. Failure is the reason of its error, if that is one for the ReplicaFailure condition.
type replicaReport struct {
	replicas, fullyLabeled, ready, available, terminating int32

	failure string
	err     error
}

func addReplicaSets(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.ReplicaSets, "replicaset-controller", func(ctx context.Context, rs *appsv1.ReplicaSet) error {
		r, err := keepReplicas(ctx, c, c.ReplicaSets, rs, replicaSpec{*rs.Spec.Replicas, rs.Spec.MinReadySeconds, cluster.Selector(rs.Spec.Selector), &rs.Spec.Template})
		if err != nil {
			return err
		}
		_, err = c.ReplicaSets.UpdateStatus(ctx, rs, func(rs *appsv1.ReplicaSet) {
			s := &rs.Status
			s.ObservedGeneration, s.Replicas, s.FullyLabeledReplicas, s.ReadyReplicas, s.AvailableReplicas = rs.Generation, r.replicas, r.fullyLabeled, r.ready, r.available
			if s.TerminatingReplicas = nil; countsTerminating() {
				s.TerminatingReplicas = &r.terminating
			}
			isFailure := func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }
			if r.failure == "" {
				s.Conditions = slices.DeleteFunc(s.Conditions, isFailure)
			} else if !slices.ContainsFunc(s.Conditions, isFailure) {
				s.Conditions = append(s.Conditions, appsv1.ReplicaSetCondition{
					Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: cluster.Now(), Reason: r.failure, Message: r.err.Error(),
				})
			}
		})
		return cmp.Or(err, r.err)
	})
	cluster.Owns(c.ReplicaSets, c.Pods, c.queue)
}

func countsTerminating() bool { return level.Enabled("DeploymentReplicaSetTerminatingReplicas") }

func addReplicationControllers(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.ReplicationControllers, "replication-controller", func(ctx context.Context, rc *corev1.ReplicationController) error {
		r, err := keepReplicas(ctx, c, c.ReplicationControllers, rc, replicaSpec{*rc.Spec.Replicas, rc.Spec.MinReadySeconds, labels.ValidatedSetSelector(rc.Spec.Selector), rc.Spec.Template})
		if err != nil {
			return err
		}
		_, err = c.ReplicationControllers.UpdateStatus(ctx, rc, func(rc *corev1.ReplicationController) {
			conditions := rc.Status.Conditions
			at := slices.IndexFunc(conditions, func(c corev1.ReplicationControllerCondition) bool {
				return c.Type == corev1.ReplicationControllerReplicaFailure
			})
			if r.failure == "" && at >= 0 {
				conditions = slices.Delete(conditions, at, at+1)
			} else if r.failure != "" && at < 0 {
				conditions = append(conditions, corev1.ReplicationControllerCondition{
					Type: corev1.ReplicationControllerReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: cluster.Now(), Reason: r.failure, Message: r.err.Error(),
				})
			}
			rc.Status = corev1.ReplicationControllerStatus{
				ObservedGeneration: rc.Generation, Conditions: conditions,
				Replicas: r.replicas, FullyLabeledReplicas: r.fullyLabeled, ReadyReplicas: r.ready, AvailableReplicas: r.available,
			}
		})
		return cmp.Or(err, r.err)
	})
	cluster.Owns(c.ReplicationControllers, c.Pods, c.queue)
}

func keepReplicas[O cluster.Object](ctx context.Context, c *controller, owners *cluster.Store[O], owner O, spec replicaSpec) (r replicaReport, err error) {
	selected := cluster.Selects[*corev1.Pod](spec.selector)
	pods, err := cluster.Claim(ctx, owners, owner, c.Pods, func(pod *corev1.Pod) bool {
		_, owned := cluster.OwnerOf(owners, pod)
		return selected(pod) && (owned || !cluster.HasEnded(pod))
	})
	if err != nil {
		return r, err
	}
	if cluster.Alive(owner) {
		r.failure, r.err = c.scaleReplicas(ctx, owner, spec, pods)
		if r.err == nil || cluster.NamespaceIsEnding(r.err) {
			r.failure = ""
		}
		pods = cluster.Filter(c.Pods.OwnedBy(owner), selected)
	}
	active := cluster.Filter(pods, cluster.IsActive)
	r.replicas, r.terminating = int32(len(active)), cluster.Count(pods, cluster.IsTerminating)
	r.fullyLabeled = cluster.Count(active, cluster.Selects[*corev1.Pod](labels.ValidatedSetSelector(spec.template.Labels)))
	r.ready, r.available = cluster.Count(active, cluster.IsReady), cluster.Count(active, c.availability(owner, spec.minReadySeconds))
	return r, nil
}

func (c *controller) scaleReplicas(ctx context.Context, owner kind.Object, spec replicaSpec, pods []*corev1.Pod) (failure string, err error) {
	active := cluster.Filter(pods, cluster.IsActive)
	switch missing := int(spec.replicas) - len(active); {
	case missing < 0:
		return "FailedDelete", c.deletePods(ctx, owner, c.leastValuable(active, min(-missing, maxBurst)))
	case missing > 0 && c.mayReplace(owner, spec.template, pods) && c.mayCreate(owner, spec.replicas):
		return "FailedCreate", c.createPods(ctx, owner, slices.Repeat([]*corev1.Pod{podFrom(owner, spec.template)}, min(missing, maxBurst)))
	}
	return "", nil
}
