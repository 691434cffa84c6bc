package builtin

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// maxCronJobName leaves room for the 11 characters that the controller adds to name a Job.
const maxCronJobName = 52

var cronJobTemplate templateOf[batchv1.CronJob] = func(c *batchv1.CronJob) *corev1.PodTemplateSpec { return &c.Spec.JobTemplate.Spec.Template }

func cronJobs(cfg Config) *kind.Resource {
	type cronJob = *batchv1.CronJob
	about := doc[batchv1.CronJobSpec]
	return kind.Single(kind.Spec[cronJob]{
		GroupVersion: batchv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "cronjobs", Short: []string{"cj"}, Categories: inAll, Namespaced: true},
		Default: func(c cronJob) {
			kind.FillZero(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
			kind.Fill(&c.Spec.Suspend, false)
			kind.Fill(&c.Spec.SuccessfulJobsHistoryLimit, 3)
			kind.Fill(&c.Spec.FailedJobsHistoryLimit, 1)
			defaultJobSpec(&c.Spec.JobTemplate.Spec)
		},
		Generation: func(c, old cronJob) bool { return !podspec.Same(&c.Spec, &old.Spec) },
		Rules: kind.Rules[cronJob]{
			Prepare: func(r *kind.Request, c, old cronJob) {
				keepStatus(r, c, old)
				cronJobTemplate.dropGated(c, old)
				gated.Drop(func(c cronJob, found gated.Found) { visitGatedJobSpec(&c.Spec.JobTemplate.Spec, found) }, c, old)
			},
			Validate: workloads(cfg).validateCronJob,
			Warn:     warnCronJob,
			Ignores:  []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[cronJob](),
			kind.Text("Schedule", func(c cronJob) string { return c.Spec.Schedule }).About(about("schedule")),
			kind.Text("Timezone", func(c cronJob) string { return ptr.Deref(c.Spec.TimeZone, "<none>") }).About(about("timeZone")),
			kind.Column[cronJob]{
				TableColumnDefinition: metav1.TableColumnDefinition{Name: "Suspend", Type: "boolean", Description: about("suspend")},
				Cell:                  func(c cronJob) any { return cronJobSuspended(c) },
			},
			kind.Int("Active", func(c cronJob) int { return len(c.Status.Active) }).About(doc[batchv1.CronJobStatus]("active")),
			kind.Text("Last Schedule", cronJobLastRun).About(doc[batchv1.CronJobStatus]("lastScheduleTime")),
			kind.Age[cronJob](),
			containersColumn(cronJobTemplate).Wide(),
			imagesColumn(cronJobTemplate).Wide(),
			kind.Text("Selector", func(c cronJob) string { return metav1.FormatLabelSelector(c.Spec.JobTemplate.Spec.Selector) }).About(doc[batchv1.JobSpec]("selector")).Wide(),
		).Reading(withContainers("spec.jobTemplate.spec", "spec.schedule", "spec.timeZone", "spec.suspend", "spec.jobTemplate.spec.selector", "status")...),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[cronJob]{Prepare: keepSpec[cronJob], Ignores: []string{"spec"}, SkipsFinalizerNames: true})},
	})
}

func cronJobSuspended(c *batchv1.CronJob) string {
	if *c.Spec.Suspend {
		return "True"
	}
	return "False"
}

func cronJobLastRun(c *batchv1.CronJob) string {
	if c.Status.LastScheduleTime == nil {
		return "<none>"
	}
	return kind.Since(*c.Status.LastScheduleTime)
}

func (w workloadRules) validateCronJob(e *kind.Errors, c, old *batchv1.CronJob) {
	spec := &c.Spec
	checkSchedule(e, spec, old != nil && strings.Contains(old.Spec.Schedule, "TZ"))
	if spec.TimeZone != nil && (old == nil || !ptr.Equal(spec.TimeZone, old.Spec.TimeZone)) {
		e.Invalid(specPath.Child("timeZone"), spec.TimeZone, timeZoneFaults(*spec.TimeZone)...)
	}
	kind.OneOf(e, specPath.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	at, job := specPath.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec
	w.checkJobSpec(e, at, job, cronJobTemplate.in(old))
	if job.Selector != nil {
		e.Invalid(at.Child("selector"), job.Selector, "`selector` will be auto-generated")
	}
	if ptr.Deref(job.ManualSelector, false) {
		e.Add(field.NotSupported(at.Child("manualSelector"), true, []string{"nil", "false"}))
	}
	checkTallies(e, specPath,
		optionalTally("startingDeadlineSeconds", spec.StartingDeadlineSeconds),
		optionalTally("successfulJobsHistoryLimit", spec.SuccessfulJobsHistoryLimit),
		optionalTally("failedJobsHistoryLimit", spec.FailedJobsHistoryLimit))
	if old == nil && len(c.Name) > maxCronJobName {
		e.Invalid(metadataPath.Child("name"), c.Name, fmt.Sprintf("must be no more than %d characters", maxCronJobName))
	}
}

// checkSchedule allows a zone inside the schedule only where the CronJob had one there already.
func checkSchedule(e *kind.Errors, spec *batchv1.CronJobSpec, hadZone bool) {
	at, schedule := specPath.Child("schedule"), spec.Schedule
	hasZone := strings.Contains(schedule, "TZ")
	if schedule == "" {
		e.Required(at, "")
	} else if hasZone && !strings.Contains(schedule, " ") { // The parser would panic.
		e.Invalid(at, schedule, "invalid schedule format: a time zone must be followed by a schedule")
	} else if _, err := cron.ParseStandard(schedule); err != nil {
		e.Invalid(at, schedule, err.Error())
	}
	if hasZone && !hadZone {
		e.Invalid(at, schedule, "cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
	} else if hasZone && spec.TimeZone != nil {
		e.Invalid(at, schedule, "cannot use both timeZone field and TZ or CRON_TZ in schedule")
	}
}

func timeZoneFaults(zone string) []string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+-"
	if zone == "" {
		return []string{"timeZone must be nil or non-empty string"}
	}
	for part := range strings.SplitSeq(zone, "/") {
		if part == "" || len(part) > 14 || part == "." || part == ".." || part[0] == '-' || strings.Trim(part, letters) != "" {
			return []string{"unknown time zone " + zone}
		}
	}
	var faults []string
	if strings.EqualFold(zone, "Local") {
		faults = append(faults, "timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones")
	}
	if _, err := time.LoadLocation(zone); err != nil {
		faults = append(faults, err.Error())
	}
	return faults
}

func warnCronJob(c, old *batchv1.CronJob) (warnings []string) {
	if old == nil || !podspec.Same(&c.Spec, &old.Spec) {
		at := specPath.Child("jobTemplate", "spec")
		warnings = append(workloadWarnings(c, old == nil, at.Child("template"), cronJobTemplate(c)), warnJobSpec(at, &c.Spec.JobTemplate.Spec)...)
	}
	if strings.Contains(c.Spec.Schedule, "TZ") {
		warnings = append(warnings, "cannot use TZ or CRON_TZ in spec.schedule, use timeZone instead, see https://kubernetes.io/docs/concepts/workloads/controllers/cron-jobs/ for more details")
	}
	return warnings
}
