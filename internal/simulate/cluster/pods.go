package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// OutcomeAnnotation is how a test steers a Pod.
const OutcomeAnnotation = "keelson/outcome"

// An Outcome is a value of OutcomeAnnotation. Without one, a Pod runs Ready, or succeeds if it is meant to end.
type Outcome string

// The outcomes.
const (
	Ready   Outcome = "ready"   // Runs Ready, even if it is meant to end.
	Unready Outcome = "unready" // Runs, and isn't Ready.
	Crash   Outcome = "crash"   // Its containers exit with 1, and restart if their policy says so.
	Fail    Outcome = "fail"    // Its containers exit with 1, and the Pod has Failed.
	Manual  Outcome = "manual"  // Its status is left to the test.
)

// OutcomeOf reads the annotations of a Pod or a template.
func OutcomeOf(annotations map[string]string) Outcome { return Outcome(annotations[OutcomeAnnotation]) }

// Condition returns one of a Pod's conditions, or nil.
func Condition(status *corev1.PodStatus, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == conditionType {
			return &status.Conditions[i]
		}
	}
	return nil
}

// SetCondition adds or replaces one of a Pod's conditions. Its time moves only with its status.
func SetCondition(pod *corev1.Pod, c corev1.PodCondition) {
	c.LastTransitionTime, c.ObservedGeneration = Now(), pod.Generation
	old := Condition(&pod.Status, c.Type)
	if old == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, c)
		return
	}
	if old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	*old = c
}

// ReadySince returns when a Pod became Ready, if it is.
func ReadySince(pod *corev1.Pod) (since time.Time, ready bool) {
	if c := Condition(&pod.Status, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		return c.LastTransitionTime.Time, true
	}
	return since, false
}

// IsReady reports whether a Pod is Ready.
func IsReady(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// HasEnded reports whether a Pod has succeeded or failed.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsActive reports whether a Pod has neither ended nor been deleted.
func IsActive(pod *corev1.Pod) bool { return !HasEnded(pod) && Alive(pod) }

// IsTerminating reports whether a Pod has been deleted and has yet to end.
func IsTerminating(pod *corev1.Pod) bool { return !HasEnded(pod) && !Alive(pod) }

// IsSidecar reports whether an init container keeps running.
func IsSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Backoff is how long a retry waits after so many failures. The first ones don't, so that
// a Job uses up the default backoffLimit at once. Later ones do, so that nothing spins.
func Backoff(failures int32) time.Duration {
	const free = 6
	if failures <= free {
		return 0
	}
	return min(time.Second<<min(failures-free, 10), 5*time.Minute)
}

// ClaimName returns the claim behind one of a Pod's volumes, or "".
func ClaimName(pod *corev1.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, v)
	}
	return ""
}
