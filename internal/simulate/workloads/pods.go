package workloads

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// maxBurst is how many Pods a round creates or deletes. The status follows between rounds.
const maxBurst = 500

// podFrom returns a Pod that is the caller's to change.
func podFrom(owner kind.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	return &corev1.Pod{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-", OwnerReferences: cluster.ControlledBy(owner),
		Labels: cluster.Merged(template.Labels), Annotations: cluster.Merged(template.Annotations), Finalizers: slices.Clone(template.Finalizers),
	}}
}

// createPods starts with one Pod and then doubles, so that a refusal costs one request and not one for each replica.
func (c *controller) createPods(ctx context.Context, owner kind.Object, pods []*corev1.Pod) error {
	for batch := 1; len(pods) > 0; batch *= 2 {
		batch = min(batch, len(pods))
		err := cluster.ForEach(pods[:batch], func(pod *corev1.Pod) error {
			created, err := c.Pods.Create(ctx, pod)
			if err == nil {
				c.Note(ctx, owner, "SuccessfulCreate", "Created pod: %s", created.Name)
			} else if !cluster.NamespaceIsEnding(err) {
				c.Warn(ctx, owner, "FailedCreate", "Error creating: %v", err)
			}
			return err
		})
		if err != nil {
			return err
		}
		pods = pods[batch:]
	}
	return nil
}

func (c *controller) deletePods(ctx context.Context, owner kind.Object, pods []*corev1.Pod) error {
	return cluster.ForEach(cluster.Filter(pods, c.mayDelete), func(pod *corev1.Pod) error {
		err := c.Pods.Delete(ctx, pod)
		if err == nil {
			c.Note(ctx, owner, "SuccessfulDelete", "Deleted pod: %s", pod.Name)
		} else {
			c.Warn(ctx, owner, "FailedDelete", "Error deleting: %v", err)
		}
		return err
	})
}

func (c *controller) mayDelete(pod *corev1.Pod) bool {
	return cluster.Alive(pod) && !c.Pods.Spares(pod)
}

// leastValuable returns the n Pods whose loss costs least: those that have come least far, and then the newest on the fullest Nodes.
func (c *controller) leastValuable(pods []*corev1.Pod, n int) []*corev1.Pod {
	pods = cluster.Filter(pods, c.mayDelete)
	age := func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(pods, age)
	neighbours, worth := map[string]int64{}, make(map[*corev1.Pod][]int64, len(pods))
	for i, pod := range pods {
		cost, _ := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32) // None is 0.
		worth[pod] = []int64{rank(pod.Spec.NodeName != ""), rank(pod.Status.Phase == corev1.PodRunning), rank(cluster.IsReady(pod)), cost, -neighbours[pod.Spec.NodeName], -int64(i)}
		neighbours[pod.Spec.NodeName]++
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return slices.Compare(worth[a], worth[b]) })
	return pods[:min(n, len(pods))]
}

func rank(better bool) int64 {
	if better {
		return 1
	}
	return 0
}

// availability returns the test of whether an owner's Pod has been Ready for long enough. It queues the owner for when one will have been.
func (c *controller) availability(owner metav1.Object, minReadySeconds int32) func(*corev1.Pod) bool {
	now := time.Now()
	var next time.Time
	return func(pod *corev1.Pod) bool {
		since, ready := cluster.ReadySince(pod)
		due := since.Add(cluster.Seconds(minReadySeconds))
		if !ready || minReadySeconds == 0 || !now.Before(due) {
			return ready
		}
		if next.IsZero() || due.Before(next) {
			next = due
			c.queue.AddAt(owner, due)
		}
		return false
	}
}

// mayReplace reports whether an owner may replace its failed Pods now, and if not queues it for then. Pods whose template
// tells them to fail would be replaced without end, so each waits for as long as its owner had lived, up to five minutes.
func (c *controller) mayReplace(owner metav1.Object, template *corev1.PodTemplateSpec, pods []*corev1.Pod) bool {
	if cluster.OutcomeOf(template.Annotations) != cluster.Fail {
		return true
	}
	for _, pod := range cluster.Filter(pods, cluster.HasEnded) {
		born := pod.CreationTimestamp.Time
		if due := born.Add(min(10*time.Second+born.Sub(owner.GetCreationTimestamp().Time), 5*time.Minute)); time.Now().Before(due) {
			c.queue.AddAt(owner, due)
			return false
		}
	}
	return true
}

// scaled resolves a number or a percentage of total. One that is absent is 0.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp) // The server has validated it.
	return int32(n)
}

func oldestFirst[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}
