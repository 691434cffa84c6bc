package nodes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// addTaintEviction deletes the Pods that a NoExecute taint drives off their Node.
func addTaintEviction(c *cluster.Cluster) {
	var q cluster.Queue
	q = c.Control("taint-eviction-controller", func(ctx context.Context, key cluster.Key) error {
		pod, found := c.Pods.Get(key.Namespace, key.Name)
		if !found || !cluster.Alive(pod) {
			return nil
		}
		due, evicted := evictionTime(c, pod)
		if !evicted {
			return nil
		}
		if time.Now().Before(due) {
			q.AddAt(pod, due)
			return nil
		}
		err := c.Pods.Edit(ctx, pod, "status", func(pod *corev1.Pod) {
			cluster.SetCondition(pod, corev1.PodCondition{
				Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByTaintManager", Message: "Taint manager: deleting due to NoExecute taint",
			})
		})
		if err != nil {
			return err
		}
		c.Note(ctx, pod, "TaintManagerEviction", "Marking for deletion Pod %s", key)
		return c.Pods.Delete(ctx, pod)
	})
	c.Pods.OnEach(func(pod *corev1.Pod) {
		if _, evicted := evictionTime(c, pod); evicted {
			q.Add(cluster.KeyOf(pod))
		}
	})
	onPodsOfChangedNodes(c, q)
}

// evictionTime counts a toleration's seconds from the taint's timeAdded. A taint without one, as kubectl makes it, counts from the Pod's start.
func evictionTime(c *cluster.Cluster, pod *corev1.Pod) (due time.Time, evicted bool) {
	node, simulated := c.SimulatedNode(pod.Spec.NodeName)
	if !simulated {
		return due, false
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		if !cluster.Tolerates(pod.Spec.Tolerations, taint) {
			return time.Time{}, true
		}
		since := pod.CreationTimestamp.Time
		if taint.TimeAdded != nil && taint.TimeAdded.After(since) {
			since = taint.TimeAdded.Time
		}
		for i, toleration := range pod.Spec.Tolerations {
			if !cluster.Tolerates(pod.Spec.Tolerations[i:i+1], taint) {
				continue
			}
			if limit := toleration.TolerationSeconds; limit != nil && (!evicted || since.Add(cluster.Seconds(*limit)).Before(due)) {
				due, evicted = since.Add(cluster.Seconds(*limit)), true
			}
			break // The first toleration that fits decides.
		}
	}
	return due, evicted
}
