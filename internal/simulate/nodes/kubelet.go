package nodes

import (
	"context"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A kubelet acts for all simulated Nodes.
type kubelet struct {
	*cluster.Cluster
	queue     cluster.Queue
	addresses cluster.Addresses
	// held has the keys of the Pods that wait for a ConfigMap, a Secret or a claim, each with the last FailedMount that it was given.
	held sync.Map
}

type failedMount struct {
	pod     types.UID
	message string
}

func addKubelet(c *cluster.Cluster) {
	k := &kubelet{Cluster: c}
	k.queue = c.Control("kubelet", k.round)
	c.Pods.OnChange(func(before, after *corev1.Pod) {
		if after == nil {
			k.addresses.Release(before.UID)
			k.queue.Add(cluster.KeyOf(before))
		} else if numberOf(after.Spec.NodeName) > 0 {
			if !after.Spec.HostNetwork {
				k.addresses.Hold(after.UID, after.Status.PodIP)
			}
			k.queue.Add(cluster.KeyOf(after))
		}
	})
	onPodsOfChangedNodes(c, k.queue)
	for _, resource := range []string{"configmaps", "secrets"} {
		c.Observe(corev1.SchemeGroupVersion.WithResource(resource), func(change kind.Change) { k.wakeHeld(change.Namespace) })
	}
	c.Claims.OnEach(func(claim *corev1.PersistentVolumeClaim) { k.wakeHeld(claim.Namespace) })
}

func (k *kubelet) wakeHeld(namespace string) {
	for key := range k.held.Range {
		if key := key.(cluster.Key); key.Namespace == namespace {
			k.queue.Add(key)
		}
	}
}

func (k *kubelet) round(ctx context.Context, key cluster.Key) error {
	held, _ := k.held.LoadAndDelete(key)
	warned, _ := held.(failedMount)
	pod, found := k.Pods.Get(key.Namespace, key.Name)
	if !found || numberOf(pod.Spec.NodeName) == 0 {
		return nil
	}
	node, simulated := k.SimulatedNode(pod.Spec.NodeName)
	if node == nil {
		return k.remove(cluster.As(ctx, work.ActorOf("pod-garbage-collector")), pod)
	}
	if !simulated {
		return nil
	}
	ctx = cluster.As(ctx, &kind.Actor{Manager: "kubelet", User: &user.DefaultInfo{
		Name: "system:node:" + node.Name, Groups: []string{user.NodesGroup, user.AllAuthenticated},
	}})
	switch {
	case !cluster.Alive(pod):
		return k.remove(ctx, pod)
	case cluster.HasEnded(pod) || cluster.OutcomeOf(pod.Annotations) == cluster.Manual:
		return nil
	}
	return k.run(ctx, pod, warned)
}

// remove ends a Pod that has been deleted, or whose Node has. Its last status is written only if a finalizer keeps it to be read.
func (k *kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	isRead := len(pod.Finalizers) > 0
	if cluster.OutcomeOf(pod.Annotations) == cluster.Manual { // Its Job can't end unless it does.
		isRead = slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	if isRead && !cluster.HasEnded(pod) {
		if _, err := k.Pods.UpdateStatus(ctx, pod, kill); err != nil {
			return err
		}
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	return k.Pods.DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

func (k *kubelet) run(ctx context.Context, pod *corev1.Pod, warned failedMount) (err error) {
	key, number := cluster.KeyOf(pod), numberOf(pod.Spec.NodeName)
	k.held.Store(key, warned) // Before the look, so that no change after it is missed.
	s := step{hostIP: addressOf(number), podIP: addressOf(number)}
	if s.lacks, err = k.lacksOf(ctx, pod); err != nil {
		return err
	}
	if s.lacks.volume == "" && len(s.lacks.containers) == 0 {
		k.held.Delete(key)
	}
	if !pod.Spec.HostNetwork && s.lacks.volume == "" {
		if s.podIP, err = k.addresses.Take(pod.UID, podRangeOf(number)); err != nil {
			return err
		}
	}
	next, err := k.Pods.UpdateStatus(ctx, pod, s.advance)
	if err != nil {
		if now, found := k.Pods.Get(key.Namespace, key.Name); !found || now.UID != pod.UID {
			k.addresses.Release(pod.UID)
		}
		return err
	}
	if !s.due.IsZero() {
		k.queue.AddAt(pod, s.due)
	}
	// The status doesn't show which volume is missing, so it may be as it was although the Pod now waits for another.
	if now := (failedMount{pod.UID, s.lacks.volume}); now.message != "" && now != warned {
		k.held.Store(key, now)
		k.Warn(ctx, pod, "FailedMount", "%s", now.message)
	}
	if next != pod {
		for _, w := range s.warnings {
			k.Warn(ctx, pod, w.Reason, "%s", w.Message)
		}
	}
	return nil
}
