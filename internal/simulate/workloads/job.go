package workloads

import (
	"cmp"
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A jobRound is one round of a Job.
//
// A Pod that has ended must be counted once, even if it is deleted or the server stops. So it has a finalizer,
// and goes through three writes: its UID is listed in the Job's status, its finalizer is removed, and its UID
// makes way for a count. A round does the last for earlier Pods, and the first two for those that are new to it.
type jobRound struct {
	*controller
	job *batchv1.Job
	// status is the one that the round will write.
	status *batchv1.JobStatus
	pods   []*corev1.Pod
	// The indexes that have succeeded, and those that have failed for good.
	completed, failed indexes
}

func addJobs(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.Jobs, "job-controller", c.jobRound)
	cluster.Owns(c.Jobs, c.Pods, c.queue)
	addJobLeftovers(cl)

	var expiry cluster.Queue
	expiry = cluster.Reconcile(c.Jobs, "ttl-after-finished-controller", func(ctx context.Context, job *batchv1.Job) error {
		end, ttl := endOf(&job.Status), job.Spec.TTLSecondsAfterFinished
		if end == nil || ttl == nil || !cluster.Alive(job) {
			return nil
		}
		if due := end.LastTransitionTime.Add(cluster.Seconds(*ttl)); time.Now().Before(due) {
			expiry.AddAt(job, due)
			return nil
		}
		return c.Jobs.DeleteWith(ctx, job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	})
}

// addJobLeftovers lets go of the Pods that no Job will count.
func addJobLeftovers(c *cluster.Cluster) {
	isLeftover := func(pod *corev1.Pod) bool {
		if !isTracked(pod) {
			return false
		}
		if job, found := cluster.OwnerOf(c.Jobs, pod); found {
			return isOurs(job) && (!cluster.Alive(job) || endOf(&job.Status) != nil)
		}
		ref := metav1.GetControllerOfNoCopy(pod)
		return ref == nil || ref.Kind == "Job" && ref.APIVersion == batchv1.SchemeGroupVersion.String()
	}
	q := c.Control("job-controller", func(ctx context.Context, key cluster.Key) error {
		if pod, found := c.Pods.Get(key.Namespace, key.Name); found && isLeftover(pod) {
			return untrack(ctx, c, []*corev1.Pod{pod})
		}
		return nil
	})
	queue := func(pod *corev1.Pod) {
		if isLeftover(pod) {
			q.Add(cluster.KeyOf(pod))
		}
	}
	c.Pods.OnEach(queue)
	c.Jobs.OnEach(func(job *batchv1.Job) {
		if now, found := c.Jobs.Get(job.Namespace, job.Name); !found || !cluster.Alive(now) || endOf(&now.Status) != nil {
			for _, pod := range c.Pods.OwnedBy(job) {
				queue(pod)
			}
		}
	})
}

func isOurs(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

func isTracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

func untrack(ctx context.Context, c *cluster.Cluster, pods []*corev1.Pod) error {
	return cluster.ForEach(cluster.Filter(pods, isTracked), func(pod *corev1.Pod) error {
		return c.Pods.Edit(ctx, pod, "", func(pod *corev1.Pod) { pod.Finalizers = cluster.Without(pod.Finalizers, batchv1.JobTrackingFinalizer) })
	})
}

// holding returns the first condition of one of the types that is true, or nil.
func holding(s *batchv1.JobStatus, conditionTypes ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range s.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(conditionTypes, c.Type) {
			return &s.Conditions[i]
		}
	}
	return nil
}

func endOf(s *batchv1.JobStatus) *batchv1.JobCondition {
	return holding(s, batchv1.JobComplete, batchv1.JobFailed)
}

// verdict returns the condition that says how the Job will end once its Pods have, or nil.
func (r *jobRound) verdict() *batchv1.JobCondition {
	return holding(r.status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
}

func (r *jobRound) setCondition(conditionType batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string) {
	c := batchv1.JobCondition{Type: conditionType, Status: status, Reason: reason, Message: message, LastProbeTime: cluster.Now(), LastTransitionTime: cluster.Now()}
	if at := slices.IndexFunc(r.status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == conditionType }); at >= 0 {
		r.status.Conditions[at] = c
	} else {
		r.status.Conditions = append(r.status.Conditions, c)
	}
}

func (c *controller) jobRound(ctx context.Context, job *batchv1.Job) error {
	if !isOurs(job) || !cluster.Alive(job) || endOf(&job.Status) != nil {
		return nil
	}
	selected := cluster.Selects[*corev1.Pod](cluster.Selector(job.Spec.Selector))
	pods, err := cluster.Claim(ctx, c.Jobs, job, c.Pods, selected, batchv1.JobTrackingFinalizer)
	if err != nil {
		return err
	}
	r := &jobRound{controller: c, job: job, status: job.Status.DeepCopy(), pods: pods}
	r.noteSuspension()
	listed := r.countListed()
	r.readIndexes()
	if r.verdict() == nil {
		r.judge(listed)
	}
	var scaleErr error
	if r.verdict() == nil {
		scaleErr = r.scale(ctx, listed)
	}
	done := r.listEnded(listed)
	r.countRunning(cluster.Filter(c.Pods.OwnedBy(job), selected))
	if _, err := c.Jobs.UpdateStatus(ctx, job, func(job *batchv1.Job) { job.Status = *r.status }); err != nil {
		return err
	}
	r.announce(ctx)
	if err := untrack(ctx, c.Cluster, done); err != nil || r.verdict() == nil {
		return cmp.Or(err, scaleErr)
	}
	return c.deletePods(ctx, job, cluster.Filter(pods, cluster.IsActive))
}

// noteSuspension also starts the clock, which a resumed Job starts anew.
func (r *jobRound) noteSuspension() {
	switch suspended, shown := *r.job.Spec.Suspend, holding(r.status, batchv1.JobSuspended) != nil; {
	case r.verdict() != nil:
	case suspended && !shown:
		r.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended")
		if level.Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
			r.status.StartTime = nil
		}
	case !suspended && shown:
		r.setCondition(batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed")
		r.status.StartTime = nil
	}
	if r.status.StartTime == nil && (!*r.job.Spec.Suspend || r.verdict() != nil) {
		r.status.StartTime = new(cluster.Now())
	}
}

// countListed counts the listed Pods whose finalizers are gone, and returns the others.
func (r *jobRound) countListed() sets.Set[types.UID] {
	tracked := sets.New[types.UID]()
	for _, pod := range cluster.Filter(r.pods, isTracked) {
		tracked.Insert(pod.UID)
	}
	before := ptr.Deref(r.status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	after := &batchv1.UncountedTerminatedPods{Succeeded: cluster.Filter(before.Succeeded, tracked.Has), Failed: cluster.Filter(before.Failed, tracked.Has)}
	r.status.Succeeded += int32(len(before.Succeeded) - len(after.Succeeded))
	r.status.Failed += int32(len(before.Failed) - len(after.Failed))
	r.status.UncountedTerminatedPods = after
	return sets.New(after.Succeeded...).Insert(after.Failed...)
}

func hasSucceeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func (r *jobRound) replacesOnlyFailed() bool {
	return r.job.Spec.PodFailurePolicy != nil || ptr.Deref(r.job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

func (r *jobRound) hasFailed(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || cluster.IsTerminating(pod) && !r.replacesOnlyFailed()
}

// totals are the counts as they will be when all Pods that have ended are in them.
func (r *jobRound) totals(listed sets.Set[types.UID]) (succeeded, failed int32) {
	s, fresh := r.status, cluster.Filter(r.pods, func(pod *corev1.Pod) bool { return isTracked(pod) && !listed.Has(pod.UID) })
	succeeded = s.Succeeded + int32(len(s.UncountedTerminatedPods.Succeeded)) + cluster.Count(fresh, hasSucceeded)
	if r.isIndexed() {
		succeeded = r.completed.count()
	}
	return succeeded, s.Failed + int32(len(s.UncountedTerminatedPods.Failed)) +
		cluster.Count(fresh, func(pod *corev1.Pod) bool {
			return r.hasFailed(pod) && r.actionFor(pod) != batchv1.PodFailurePolicyActionIgnore
		})
}

// listEnded lists the Pods that are new to the counts, and returns all whose finalizers may go once that is written.
// When the Job has its verdict, those are all of them, and in a Job that fails the running ones have failed too.
func (r *jobRound) listEnded(listed sets.Set[types.UID]) (done []*corev1.Pod) {
	verdict, list, awaited := r.verdict(), r.status.UncountedTerminatedPods, r.awaitingSuccessors()
	for _, pod := range cluster.Filter(r.pods, isTracked) {
		switch {
		case listed.Has(pod.UID):
		case hasSucceeded(pod):
			if !r.isIndexed() {
				list.Succeeded = append(list.Succeeded, pod.UID)
			}
		case verdict == nil && (!r.hasFailed(pod) || awaited.Has(pod)):
			continue
		case (r.hasFailed(pod) || verdict.Type == batchv1.JobFailureTarget) && r.actionFor(pod) != batchv1.PodFailurePolicyActionIgnore:
			list.Failed = append(list.Failed, pod.UID)
		}
		done = append(done, pod)
	}
	return done
}

// countRunning also ends a Job that has its verdict, once nothing runs and all is counted.
func (r *jobRound) countRunning(pods []*corev1.Pod) {
	s, active := r.status, cluster.Filter(pods, cluster.IsActive)
	s.Active, s.Ready, s.Terminating = int32(len(active)), new(cluster.Count(active, cluster.IsReady)), new(cluster.Count(pods, cluster.IsTerminating))
	verdict := r.verdict()
	if verdict == nil || s.Active+*s.Terminating > 0 || slices.ContainsFunc(r.pods, isTracked) {
		return
	}
	if s.StartTime == nil {
		s.StartTime = new(cluster.Now())
	}
	if verdict.Type == batchv1.JobFailureTarget {
		r.setCondition(batchv1.JobFailed, corev1.ConditionTrue, verdict.Reason, verdict.Message)
		return
	}
	r.setCondition(batchv1.JobComplete, corev1.ConditionTrue, verdict.Reason, verdict.Message)
	s.CompletionTime = new(cluster.Now())
}

func (r *jobRound) announce(ctx context.Context) {
	switch end, was, is := endOf(r.status), holding(&r.job.Status, batchv1.JobSuspended), holding(r.status, batchv1.JobSuspended); {
	case end != nil && end.Type == batchv1.JobComplete:
		r.Note(ctx, r.job, "Completed", "Job completed")
	case end != nil:
		r.Warn(ctx, r.job, end.Reason, "%s", end.Message)
	case was == nil && is != nil:
		r.Note(ctx, r.job, "Suspended", "Job suspended")
	case was != nil && is == nil:
		r.Note(ctx, r.job, "Resumed", "Job resumed")
	}
}

// scale starts the Pods that are missing, and stops those that are too many, which then count for nothing.
func (r *jobRound) scale(ctx context.Context, listed sets.Set[types.UID]) error {
	spec, active := &r.job.Spec, cluster.Filter(r.pods, cluster.IsActive)
	wanted := *spec.Parallelism
	switch succeeded, _ := r.totals(listed); {
	case *spec.Suspend:
		wanted = 0
	case spec.Completions != nil:
		wanted = max(0, min(wanted, *spec.Completions-succeeded))
	case succeeded > 0: // The work is done, and the other Pods will notice.
		wanted = min(wanted, int32(len(active)))
	}
	surplus := r.withoutIndex(active)
	if surplus == nil && len(active) > int(wanted) {
		surplus = r.leastValuable(active, min(len(active)-int(wanted), maxBurst))
	}
	if surplus = cluster.Filter(surplus, r.mayDelete); surplus != nil {
		if err := untrack(ctx, r.Cluster, surplus); err != nil {
			return err
		}
		return r.deletePods(ctx, r.job, surplus)
	}
	occupying := cluster.Filter(r.pods, func(pod *corev1.Pod) bool { return !cluster.HasEnded(pod) && !r.hasFailed(pod) })
	missing := min(int(wanted)-len(occupying), maxBurst)
	if missing <= 0 || r.isBackingOff() {
		return nil
	}
	if r.isIndexed() {
		return r.createPods(ctx, r.job, r.indexedPods(occupying, missing))
	}
	return r.createPods(ctx, r.job, slices.Repeat([]*corev1.Pod{r.newPod()}, missing))
}

func (r *jobRound) newPod() *corev1.Pod {
	pod := podFrom(r.job, &r.job.Spec.Template)
	pod.Finalizers = append(cluster.Without(pod.Finalizers, batchv1.JobTrackingFinalizer), batchv1.JobTrackingFinalizer)
	return pod
}

// isBackingOff slows a Job whose Pods keep failing, and queues it for when it may go on.
func (r *jobRound) isBackingOff() bool {
	failed := cluster.Filter(r.pods, r.hasFailed)
	tasks := max(1, *r.job.Spec.Parallelism)
	if r.job.Spec.BackoffLimitPerIndex != nil {
		tasks = max(1, *r.job.Spec.Completions)
	}
	pause := cluster.Backoff((int32(len(failed)) - cluster.Count(r.pods, hasSucceeded)) / tasks)
	if pause == 0 {
		return false
	}
	due := slices.MaxFunc(failed, oldestFirst).CreationTimestamp.Add(pause)
	if !time.Now().Before(due) {
		return false
	}
	r.queue.AddAt(r.job, due)
	return true
}
