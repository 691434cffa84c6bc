package registry

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A graceState is what a delete does about a grace period.
type graceState int

const (
	graceNone    graceState = iota // there is none, or it is over
	graceRunning                   // one is under way, and stays as it is
	graceChanged                   // the delete starts or shortens one
)

// applyGrace starts or shortens obj's grace period as the delete asks.
func applyGrace(k *kind.Kind, obj kind.Object, options *metav1.DeleteOptions) graceState {
	if k.GracePeriod == nil {
		return graceNone
	}
	if asked := options.GracePeriodSeconds; asked != nil && *asked < 0 {
		*asked = 1
	}
	now, end, running := time.Now(), obj.GetDeletionTimestamp(), obj.GetDeletionGracePeriodSeconds()
	switch {
	case end == nil:
		if !k.GracePeriod(obj, options) {
			return graceNone
		}
		markDeleting(obj, now.Add(seconds(*options.GracePeriodSeconds)), *options.GracePeriodSeconds)
		return graceChanged
	case running == nil || *running == 0:
		return graceNone
	case options.GracePeriodSeconds == nil || *options.GracePeriodSeconds >= *running:
		return graceRunning
	}
	period := *options.GracePeriodSeconds
	sooner := end.Add(seconds(period) - seconds(*running))
	if sooner.Before(now) {
		// Only a period of zero may remove the object before its kubelet has.
		sooner, period = now, min(period, 1)
	}
	markDeleting(obj, sooner, period)
	return graceChanged
}

// seconds stops at the longest duration. An overflow would put a deletion in the past, where quotas no longer count its Pod.
func seconds(n int64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(time.Second))) * time.Second
}

// markDeleting sets when obj is due to go. That time never moves later.
func markDeleting(obj kind.Object, due time.Time, graceSeconds int64) {
	set := obj.GetDeletionTimestamp()
	if set == nil && obj.GetGeneration() > 0 {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	if set == nil || set.After(due) {
		obj.SetDeletionTimestamp(&metav1.Time{Time: due})
	}
	obj.SetDeletionGracePeriodSeconds(&graceSeconds)
}
