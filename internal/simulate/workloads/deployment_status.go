package workloads

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// Reasons of the Progressing condition.
const (
	reasonUpdated  = "ReplicaSetUpdated"
	reasonComplete = "NewReplicaSetAvailable"
	reasonTimedOut = "ProgressDeadlineExceeded"
	reasonPaused   = "DeploymentPaused"
)

func (r *rollout) condition(conditionType appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	for i := range r.status.Conditions {
		if r.status.Conditions[i].Type == conditionType {
			return &r.status.Conditions[i]
		}
	}
	return nil
}

func (r *rollout) dropCondition(conditionType appsv1.DeploymentConditionType) {
	r.status.Conditions = slices.DeleteFunc(r.status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == conditionType })
}

// setCondition moves a condition that has news to the end of the list.
func (r *rollout) setCondition(conditionType appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	c := appsv1.DeploymentCondition{Type: conditionType, Status: status, Reason: reason, Message: message, LastUpdateTime: cluster.Now(), LastTransitionTime: cluster.Now()}
	if old := r.condition(conditionType); old != nil && old.Status == status {
		if old.Reason == reason && (old.Message == message || conditionType != appsv1.DeploymentProgressing) {
			return
		}
		c.LastTransitionTime = old.LastTransitionTime
	}
	r.dropCondition(conditionType)
	r.status.Conditions = append(r.status.Conditions, c)
}

func (r *rollout) hasDeadline() bool { return *r.d.Spec.ProgressDeadlineSeconds != math.MaxInt32 }

func (r *rollout) setProgress(status corev1.ConditionStatus, reason, format string, args ...any) {
	if r.hasDeadline() {
		r.setCondition(appsv1.DeploymentProgressing, status, reason, fmt.Sprintf(format, args...))
	}
}

func (r *rollout) progress() appsv1.DeploymentCondition {
	return ptr.Deref(r.condition(appsv1.DeploymentProgressing), appsv1.DeploymentCondition{})
}

// notePause stops the deadline's clock for a pause, and starts it again after one.
func (r *rollout) notePause() {
	switch reason := r.progress().Reason; {
	case reason == reasonTimedOut:
	case r.d.Spec.Paused:
		r.setProgress(corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
	case reason == reasonPaused:
		r.setProgress(corev1.ConditionUnknown, "DeploymentResumed", "Deployment is resumed")
	}
}

func (r *rollout) count() {
	s, all := r.status, r.all()
	s.ObservedGeneration, s.UpdatedReplicas, s.TerminatingReplicas = r.d.Generation, 0, nil
	s.Replicas = sum(all, func(rs *replicaSet) int32 { return rs.Status.Replicas })
	s.ReadyReplicas = sum(all, func(rs *replicaSet) int32 { return rs.Status.ReadyReplicas })
	s.AvailableReplicas = sum(all, availableOf)
	s.UnavailableReplicas = max(0, sum(all, sizeOf)-s.AvailableReplicas)
	if r.newest != nil {
		s.UpdatedReplicas = r.newest.Status.Replicas
	}
	if countsTerminating() {
		s.TerminatingReplicas = new(sum(all, func(rs *replicaSet) int32 { return ptr.Deref(rs.Status.TerminatingReplicas, 0) }))
	}
	if s.AvailableReplicas >= r.floor() {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
}

func (r *rollout) isComplete() bool {
	s, size := r.status, *r.d.Spec.Replicas
	return s.UpdatedReplicas == size && s.Replicas == size && s.AvailableReplicas == size
}

func (r *rollout) noteProgress() {
	defer r.noteReplicaFailure()
	if !r.hasDeadline() {
		r.dropCondition(appsv1.DeploymentProgressing)
		return
	}
	subject := fmt.Sprintf("Deployment %q", r.d.Name)
	if r.newest != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.newest.Name)
	}
	now, before, completed := r.status, &r.d.Status, subject+" has successfully progressed."
	due := func() time.Time {
		// The stored time was rounded down.
		return r.progress().LastUpdateTime.Add(cluster.Seconds(*r.d.Spec.ProgressDeadlineSeconds) + time.Second)
	}
	isTimed := func() bool {
		return !slices.Contains([]string{"", reasonComplete, reasonTimedOut}, r.progress().Reason)
	}
	switch {
	case now.Replicas == now.UpdatedReplicas && r.progress().Message == completed: // Scaling, or losing a Pod, is no new rollout.
	case r.isComplete():
		r.setProgress(corev1.ConditionTrue, reasonComplete, "%s", completed)
	case now.UpdatedReplicas > before.UpdatedReplicas || now.Replicas-now.UpdatedReplicas < before.Replicas-before.UpdatedReplicas ||
		now.ReadyReplicas > before.ReadyReplicas || now.AvailableReplicas > before.AvailableReplicas:
		r.setProgress(corev1.ConditionTrue, reasonUpdated, "%s is progressing.", subject)
		r.condition(appsv1.DeploymentProgressing).LastUpdateTime = cluster.Now()
	case isTimed() && !time.Now().Before(due()):
		r.setProgress(corev1.ConditionFalse, reasonTimedOut, "%s has timed out progressing.", subject)
	}
	if isTimed() {
		r.queue.AddAt(r.d, due())
	}
}

// noteReplicaFailure repeats a ReplicaSet's failure, that of the newest first.
func (r *rollout) noteReplicaFailure() {
	for _, rs := range slices.Backward(r.all()) {
		for _, c := range rs.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure {
				r.setCondition(appsv1.DeploymentReplicaFailure, c.Status, c.Reason, c.Message)
				return
			}
		}
	}
	r.dropCondition(appsv1.DeploymentReplicaFailure)
}
