package workloads

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// judge gives the Job its verdict, if it has earned one. Failure comes first.
func (r *jobRound) judge(listed sets.Set[types.UID]) {
	fail := func(reason, message string) {
		r.setCondition(batchv1.JobFailureTarget, corev1.ConditionTrue, reason, message)
	}
	succeed := func(reason, message string) {
		r.setCondition(batchv1.JobSuccessCriteriaMet, corev1.ConditionTrue, reason, message)
	}
	for _, pod := range cluster.Filter(r.pods, r.hasFailed) {
		if action, why := r.ruleFor(pod); action == batchv1.PodFailurePolicyActionFailJob {
			fail(batchv1.JobReasonPodFailurePolicy, why)
			return
		}
	}
	spec, lost := &r.job.Spec, r.failed.count()
	switch succeeded, failed := r.totals(listed); {
	case failed > *spec.BackoffLimit || r.restarts() >= max(1, *spec.BackoffLimit):
		fail(batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case r.isOverdue():
		fail(batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline")
	case spec.MaxFailedIndexes != nil && lost > *spec.MaxFailedIndexes:
		fail(batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes")
	case lost > 0 && lost+succeeded >= *spec.Completions:
		fail(batchv1.JobReasonFailedIndexes, "Job has failed indexes")
	case r.successRule() >= 0:
		succeed(batchv1.JobReasonSuccessPolicy, fmt.Sprint("Matched rules at index ", r.successRule()))
	case succeeded >= ptr.Deref(spec.Completions, 1) && !slices.ContainsFunc(r.pods, cluster.IsActive):
		succeed(batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	}
}

// restarts counts the failures of containers that are retried inside their Pods.
func (r *jobRound) restarts() (total int32) {
	for _, pod := range r.pods {
		if pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && !cluster.HasEnded(pod) {
			for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				total += c.RestartCount
			}
		}
	}
	return total
}

func (r *jobRound) isOverdue() bool {
	limit := r.job.Spec.ActiveDeadlineSeconds
	if limit == nil || *r.job.Spec.Suspend {
		return false
	}
	due := r.status.StartTime.Add(cluster.Seconds(*limit))
	if time.Now().Before(due) {
		r.queue.AddAt(r.job, due)
		return false
	}
	return true
}

// successRule returns the first rule of the success policy that is met, or -1.
func (r *jobRound) successRule() int {
	if r.job.Spec.SuccessPolicy == nil {
		return -1
	}
	return slices.IndexFunc(r.job.Spec.SuccessPolicy.Rules, func(rule batchv1.SuccessPolicyRule) bool {
		named := indexes{{0, *r.job.Spec.Completions - 1}}
		if rule.SucceededIndexes != nil {
			named = parseIndexes(*rule.SucceededIndexes, *r.job.Spec.Completions)
		}
		return r.completed.overlap(named) >= max(1, ptr.Deref(rule.SucceededCount, named.count()))
	})
}

func (r *jobRound) actionFor(pod *corev1.Pod) batchv1.PodFailurePolicyAction {
	action, _ := r.ruleFor(pod)
	return action
}

// ruleFor returns what the first fitting rule of the Pod failure policy says of a Pod that has failed.
func (r *jobRound) ruleFor(pod *corev1.Pod) (action batchv1.PodFailurePolicyAction, why string) {
	for i, rule := range ptr.Deref(r.job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if codes := rule.OnExitCodes; codes != nil {
			for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
				if end := c.State.Terminated; end != nil && end.ExitCode != 0 && ptr.Deref(codes.ContainerName, c.Name) == c.Name &&
					slices.Contains(codes.Values, end.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
					return rule.Action, fmt.Sprintf("Container %s for pod %s failed with exit code %d matching %s rule at index %d", c.Name, cluster.KeyOf(pod), end.ExitCode, rule.Action, i)
				}
			}
		}
		for _, pattern := range rule.OnPodConditions {
			if c := cluster.Condition(&pod.Status, pattern.Type); c != nil && c.Status == pattern.Status {
				return rule.Action, fmt.Sprintf("Pod %s has condition %s matching %s rule at index %d", cluster.KeyOf(pod), c.Type, rule.Action, i)
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}
