package workloads

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/apps/poddisruptionbudget"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// evictionPatience is how long a Pod whose eviction was granted counts as gone without being deleted.
const evictionPatience = 2 * time.Minute

func addBudgets(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.Budgets, "disruption-controller", c.budgetRound)
	queueIn := func(namespace string) {
		for _, budget := range c.Budgets.In(namespace) {
			c.queue.AddPaced(cluster.KeyOf(budget), c.Pods.Count(namespace))
		}
	}
	c.Pods.OnEach(func(pod *corev1.Pod) { queueIn(pod.Namespace) })
	c.Deployments.OnEach(func(d *appsv1.Deployment) { queueIn(d.Namespace) })
	c.StatefulSets.OnEach(func(set *appsv1.StatefulSet) { queueIn(set.Namespace) })
}

func (c *controller) budgetRound(ctx context.Context, budget *policyv1.PodDisruptionBudget) error {
	pods := c.Pods.Matching(budget.Namespace, cluster.Selector(budget.Spec.Selector))
	expected, desired, countErr := c.expectation(ctx, budget, pods)
	next, err := c.Budgets.UpdateStatus(ctx, budget, func(b *policyv1.PodDisruptionBudget) {
		s := &b.Status
		if countErr != nil {
			s.DisruptionsAllowed = 0
			meta.SetStatusCondition(&s.Conditions, metav1.Condition{
				Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, ObservedGeneration: s.ObservedGeneration,
				Reason: policyv1.SyncFailedReason, Message: countErr.Error(),
			})
			return
		}
		*s = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: b.Generation, ExpectedPods: expected, DesiredHealthy: desired, Conditions: s.Conditions, DisruptedPods: map[string]metav1.Time{},
		}
		for _, pod := range cluster.Filter(pods, cluster.Alive) {
			if granted, found := budget.Status.DisruptedPods[pod.Name]; found && time.Since(granted.Time) < evictionPatience && !granted.Before(&pod.CreationTimestamp) {
				s.DisruptedPods[pod.Name] = granted
				c.queue.AddAt(b, granted.Add(evictionPatience))
			} else if cluster.IsReady(pod) {
				s.CurrentHealthy++
			}
		}
		if expected > 0 {
			s.DisruptionsAllowed = max(0, s.CurrentHealthy-desired)
		}
		poddisruptionbudget.UpdateDisruptionAllowedCondition(b)
	})
	if err == nil && countErr != nil && next != budget {
		c.Warn(ctx, budget, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", countErr)
	}
	return err
}

// expectation returns how many Pods there should be, and how many of them must be healthy.
func (c *controller) expectation(ctx context.Context, budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (expected, desired int32, err error) {
	spec := &budget.Spec
	switch {
	case spec.MinAvailable == nil && spec.MaxUnavailable == nil:
		return 0, 0, nil
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int:
		return int32(len(pods)), spec.MinAvailable.IntVal, nil
	}
	seen := map[types.UID]bool{}
	for _, pod := range pods {
		ref := metav1.GetControllerOfNoCopy(pod)
		if rs, found := cluster.OwnerOf(c.ReplicaSets, pod); found {
			if _, found := cluster.OwnerOf(c.Deployments, rs); found {
				ref = metav1.GetControllerOfNoCopy(rs)
			}
		}
		if ref == nil || seen[ref.UID] {
			continue
		}
		size, err := c.scaleOf(ctx, pod, ref)
		if err != nil {
			return 0, 0, err
		}
		seen[ref.UID], expected = true, expected+size
	}
	if spec.MinAvailable != nil {
		return expected, scaled(spec.MinAvailable, expected, true), nil
	}
	return expected, max(0, expected-scaled(spec.MaxUnavailable, expected, true)), nil
}

// scaleOf asks a Pod's controller, of any kind, for its size.
func (c *controller) scaleOf(ctx context.Context, pod *corev1.Pod, ref *metav1.OwnerReference) (int32, error) {
	for _, k := range c.API.Catalog().Served {
		if k.APIVersion() != ref.APIVersion || k.Kind != ref.Kind {
			continue
		}
		if !slices.ContainsFunc(k.Subresources, func(s kind.Subresource) bool { return s.Name == "scale" }) {
			return 0, fmt.Errorf("%s does not implement the scale subresource", k.GroupResource())
		}
		scale, err := kind.Get[*autoscalingv1.Scale](ctx, c.API, kind.Ref{Resource: k.GVR(), Subresource: "scale", Namespace: pod.Namespace, Name: ref.Name})
		if err == nil && scale.UID == ref.UID {
			return scale.Spec.Replicas, nil
		}
	}
	return 0, fmt.Errorf("found no controllers for pod %q", pod.Name)
}
