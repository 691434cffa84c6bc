// Package scheduler places Pods on the simulated Nodes, by kube-scheduler's filters and in its words. It preempts nothing.
//   - One decision is made at a time, and it counts from then on, though its binding is still being written.
//   - A Pod that fits nowhere is tried again when anything changes that could make room for it.
package scheduler

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/storage/volume"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

var (
	actor = &kind.Actor{Manager: work.FieldManager, User: &user.DefaultInfo{Name: user.KubeScheduler, Groups: []string{user.AllAuthenticated}}}
	// allUnplaced is the task of queueing every Pod that fits nowhere.
	allUnplaced = cluster.Key{}
)

type scheduler struct {
	*cluster.Cluster
	queue cluster.Queue

	mu       sync.Mutex
	census   census
	unplaced sets.Set[cluster.Key]
}

// Add adds the scheduler.
func Add(c *cluster.Cluster) {
	s := &scheduler{Cluster: c, census: newCensus(), unplaced: sets.New[cluster.Key]()}
	s.queue = c.Control(corev1.DefaultSchedulerName, s.round)
	c.Pods.OnChange(s.podChanged)
	c.OnNodeChange(func(string) { s.reconsider() })
	c.Claims.OnEach(func(*corev1.PersistentVolumeClaim) { s.reconsider() })
	c.Volumes.OnEach(func(*corev1.PersistentVolume) { s.reconsider() })
	c.OnClassChange(s.reconsider)
}

func (s *scheduler) podChanged(before, after *corev1.Pod) {
	s.mu.Lock()
	moved := false
	if before != nil && (after == nil || after.UID != before.UID || cluster.HasEnded(after)) {
		moved = s.census.remove(before.UID)
		s.unplaced.Delete(cluster.KeyOf(before))
	}
	switch {
	case after == nil || cluster.HasEnded(after):
	case after.Spec.NodeName == "":
		s.queue.Add(cluster.KeyOf(after))
	case before == nil || moved || before.Spec.NodeName == "" || before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels):
		s.census.put(after, after.Spec.NodeName)
		s.unplaced.Delete(cluster.KeyOf(after))
		moved = true
	}
	s.mu.Unlock()
	if moved {
		s.reconsider()
	}
}

func (s *scheduler) reconsider() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting := len(s.unplaced); waiting > 0 {
		s.queue.AddPaced(allUnplaced, 20*waiting)
	}
}

func (s *scheduler) round(ctx context.Context, key cluster.Key) error {
	ctx = cluster.As(ctx, actor)
	pod, node, why := s.decide(key)
	switch {
	case pod == nil:
		return nil
	case node == nil:
		next, err := s.Pods.UpdateStatus(ctx, pod, func(pod *corev1.Pod) {
			cluster.SetCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: why})
		})
		if err == nil && next != pod {
			s.Warn(ctx, pod, "FailedScheduling", "%s", why)
		}
		return err
	}
	if err := s.bind(ctx, pod, node); err != nil {
		s.undo(pod)
		return work.UnlessNotFound(err)
	}
	s.Note(ctx, pod, "Scheduled", "Successfully assigned %s to %s", key, node.Name)
	return nil
}

// decide returns no Pod if there is none to place, and else a Node or the reason that there is none.
func (s *scheduler) decide(key cluster.Key) (pod *corev1.Pod, node *corev1.Node, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key == allUnplaced {
		for key := range s.unplaced {
			s.queue.Add(key)
		}
		return nil, nil, ""
	}
	s.unplaced.Delete(key)
	pod, found := s.Pods.Get(key.Namespace, key.Name)
	if !found || pod.Spec.NodeName != "" || !cluster.IsActive(pod) || len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return nil, nil, ""
	}
	if node, why = s.choose(pod); node == nil {
		s.unplaced.Insert(key)
	} else {
		s.census.put(pod, node.Name)
	}
	return pod, node, why
}

// undo takes back a decision, unless someone else has bound the Pod.
func (s *scheduler) undo(pod *corev1.Pod) {
	s.mu.Lock()
	if now, found := s.Pods.Get(pod.Namespace, pod.Name); !found || now.UID != pod.UID || now.Spec.NodeName == "" {
		s.census.remove(pod.UID)
	}
	s.mu.Unlock()
	s.reconsider()
}

// bind first tells the claims that wait for their first consumer where that is.
func (s *scheduler) bind(ctx context.Context, pod *corev1.Pod, node *corev1.Node) error {
	claims, _ := s.claimsOf(pod)
	for _, claim := range claims {
		if claim.Spec.VolumeName == "" {
			err := s.Claims.Edit(ctx, claim, "", func(claim *corev1.PersistentVolumeClaim) {
				metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node.Name)
			})
			if err != nil {
				return err
			}
		}
	}
	_, err := s.API.Create(ctx, s.Pods.Ref(ctx, pod, "binding"), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node.Name},
	})
	return err
}
