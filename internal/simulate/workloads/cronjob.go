package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

func addCronJobs(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.CronJobs, "cronjob-controller", c.cronJobRound)
	cluster.Owns(c.CronJobs, c.Jobs, c.queue)
}

func (c *controller) cronJobRound(ctx context.Context, cj *batchv1.CronJob) error {
	jobs, status := c.Jobs.OwnedBy(cj), cj.Status.DeepCopy()
	slices.SortFunc(jobs, oldestFirst)
	status.Active = nil
	for _, job := range jobs {
		switch listed := slices.IndexFunc(cj.Status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID }); {
		case endOf(&job.Status) != nil:
		case listed >= 0:
			status.Active = append(status.Active, cj.Status.Active[listed])
		case job.Annotations[batchv1.CronJobScheduledTimestampAnnotation] != "": // Ours, and not one that a user started by hand.
			status.Active = append(status.Active, referenceTo(job))
		}
		if end := job.Status.CompletionTime; end != nil && (status.LastSuccessfulTime == nil || status.LastSuccessfulTime.Before(end)) {
			status.LastSuccessfulTime = end
		}
	}
	var startErr error
	if cluster.Alive(cj) && !*cj.Spec.Suspend {
		startErr = c.startIfDue(ctx, cj, status)
	}
	if _, err := c.CronJobs.UpdateStatus(ctx, cj, func(cj *batchv1.CronJob) { cj.Status = *status }); err != nil {
		return err
	}
	var expired []*batchv1.Job
	for end, limit := range map[batchv1.JobConditionType]int32{batchv1.JobComplete: *cj.Spec.SuccessfulJobsHistoryLimit, batchv1.JobFailed: *cj.Spec.FailedJobsHistoryLimit} {
		ended := cluster.Filter(jobs, func(job *batchv1.Job) bool { return holding(&job.Status, end) != nil && cluster.Alive(job) })
		expired = append(expired, ended[:max(0, len(ended)-int(limit))]...)
	}
	return cmp.Or(cluster.ForEach(expired, func(job *batchv1.Job) error { return c.deleteJob(ctx, cj, job) }), startErr)
}

func referenceTo(job *batchv1.Job) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Namespace: job.Namespace, Name: job.Name, UID: job.UID, ResourceVersion: job.ResourceVersion,
	}
}

func (c *controller) deleteJob(ctx context.Context, cj *batchv1.CronJob, job *batchv1.Job) error {
	err := c.Jobs.Delete(ctx, job)
	if err == nil {
		c.Note(ctx, cj, "SuccessfulDelete", "Deleted job %s", job.Name)
	}
	return err
}

// startIfDue starts one Job for the latest time that has come, however many were missed.
func (c *controller) startIfDue(ctx context.Context, cj *batchv1.CronJob, status *batchv1.CronJobStatus) error {
	text := cj.Spec.Schedule
	if cj.Spec.TimeZone != nil && !strings.Contains(text, "TZ") {
		text = "TZ=" + *cj.Spec.TimeZone + " " + text
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		c.Warn(ctx, cj, "UnparseableSchedule", "unparseable schedule: %q : %v", cj.Spec.Schedule, err)
		return nil
	}
	now, since := time.Now(), ptr.Deref(status.LastScheduleTime, cj.CreationTimestamp).Time
	due := lastDue(schedule, since, now)
	if next := schedule.Next(cmp.Or(due, since)); !next.IsZero() {
		c.queue.AddAt(cj, next)
	}
	if limit := cj.Spec.StartingDeadlineSeconds; due.IsZero() || limit != nil && due.Add(cluster.Seconds(*limit)).Before(now) {
		return nil
	}
	switch {
	case status.Active == nil:
	case cj.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent:
		c.Note(ctx, cj, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
		return nil
	case cj.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent:
		for _, ref := range status.Active {
			if job, found := c.Jobs.Get(ref.Namespace, ref.Name); found && job.Name != jobName(cj, due) {
				if err := c.deleteJob(ctx, cj, job); err != nil {
					return err
				}
			}
		}
		status.Active = nil
	}
	return c.startJob(ctx, cj, status, due)
}

// jobName is the same for the same minute, so that no Job is started twice.
func jobName(cj *batchv1.CronJob, due time.Time) string {
	return fmt.Sprintf("%s-%d", cj.Name, due.Unix()/60)
}

func (c *controller) startJob(ctx context.Context, cj *batchv1.CronJob, status *batchv1.CronJobStatus, due time.Time) error {
	zone, err := time.LoadLocation(ptr.Deref(cj.Spec.TimeZone, ""))
	if err != nil {
		return err
	}
	template := &cj.Spec.JobTemplate
	job, err := c.Jobs.Create(ctx, &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cj.Namespace, Name: jobName(cj, due), OwnerReferences: cluster.ControlledBy(cj), Labels: template.Labels,
		Annotations: cluster.Merged(template.Annotations, map[string]string{batchv1.CronJobScheduledTimestampAnnotation: due.In(zone).Format(time.RFC3339)}),
	}})
	switch {
	case err == nil:
		c.Note(ctx, cj, "SuccessfulCreate", "Created job %s", job.Name)
		status.Active = append(status.Active, referenceTo(job))
	case !apierrors.IsAlreadyExists(err):
		c.Warn(ctx, cj, "FailedCreate", "Error creating job: %v", err)
		return err
	}
	status.LastScheduleTime = &metav1.Time{Time: due}
	return nil
}

// lastDue returns the latest time of a schedule after since and up to now, or zero. A schedule
// only runs forwards, so the search starts a little before now and reaches further back until it finds one.
func lastDue(schedule cron.Schedule, since, now time.Time) (due time.Time) {
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		if elapsed := now.Sub(since).Truncate(every.Delay); elapsed > 0 {
			return since.Add(elapsed)
		}
		return due
	}
	const furthest = 10 * 365 * 24 * time.Hour // Longer than from one 29 February to the next.
	for reach := time.Minute; due.IsZero() && reach < 2*furthest; reach *= 2 {
		from := now.Add(-reach)
		if from.Before(since) {
			from, reach = since.In(now.Location()), furthest
		}
		for next := schedule.Next(from); !next.IsZero() && !next.After(now); next = schedule.Next(next) {
			due = next
		}
	}
	return due
}
