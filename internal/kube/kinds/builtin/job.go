package builtin

import (
	"fmt"
	"math"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// The labels by which a Job knew its Pods before they had a prefix.
const (
	legacyJobNameLabel = "job-name"
	legacyJobUIDLabel  = "controller-uid"
)

const jobOrphanWarning = "child pods are preserved by default when jobs are deleted; " +
	"set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning"

var jobTemplate templateOf[batchv1.Job] = func(j *batchv1.Job) *corev1.PodTemplateSpec { return &j.Spec.Template }

func jobs(cfg Config) *kind.Resource {
	type job = *batchv1.Job
	return kind.Single(kind.Spec[job]{
		GroupVersion: batchv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "jobs", Categories: inAll, Namespaced: true},
		Traits:       kind.Traits{OrphanByDefault: true, OrphanWarning: jobOrphanWarning},
		Default:      defaultJob,
		Generation:   func(j, old job) bool { return !podspec.Same(&j.Spec, &old.Spec) },
		Rules: kind.Rules[job]{
			Prepare: func(r *kind.Request, j, old job) {
				keepStatus(r, j, old)
				jobTemplate.dropGated(j, old)
				gated.Drop(func(j job, found gated.Found) { visitGatedJobSpec(&j.Spec, found) }, j, old)
				if old == nil && !*j.Spec.ManualSelector {
					generateJobSelector(j)
				}
			},
			Validate: workloads(cfg).validateJob,
			Warn: func(j, old job) []string {
				if old != nil && podspec.Same(&j.Spec, &old.Spec) {
					return nil
				}
				return append(workloadWarnings(j, old == nil, templatePath, &j.Spec.Template), warnJobSpec(specPath, &j.Spec)...)
			},
			Ignores: []string{"status"},
		},
		Fields: map[string]func(job) string{"status.successful": func(j job) string { return strconv.Itoa(int(j.Status.Succeeded)) }},
		Table: kind.Columns(
			kind.Name[job](),
			kind.Text("Status", jobState).About("Status of the job."),
			kind.Text("Completions", jobCompletions).About(doc[batchv1.JobStatus]("succeeded")),
			kind.Text("Duration", jobDuration).About("Time required to complete the job."),
			kind.Age[job](),
			containersColumn(jobTemplate).Wide(),
			imagesColumn(jobTemplate).Wide(),
			kind.Text("Selector", func(j job) string { return metav1.FormatLabelSelector(j.Spec.Selector) }).About(doc[batchv1.JobSpec]("selector")).Wide(),
		).Reading(withContainers("spec", "spec.selector", "spec.completions", "spec.parallelism", "status")...),
		Subresources: []kind.Subresource{statusView(validateJobStatus)},
	})
}

func defaultJob(j *batchv1.Job) {
	spec := &j.Spec
	if spec.Parallelism == nil {
		kind.Fill(&spec.Completions, 1)
	}
	kind.Fill(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		kind.Fill(&spec.BackoffLimit, math.MaxInt32)
	}
	kind.Fill(&spec.BackoffLimit, 6)
	kind.Fill(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	kind.Fill(&spec.Suspend, false)
	kind.Fill(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		kind.Fill(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	kind.Fill(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	defaultJobSpec(spec)
	inheritJobLabels(j)
}

// defaultJobSpec fills in the little that a CronJob's template gets too.
func defaultJobSpec(spec *batchv1.JobSpec) {
	podspec.DefaultTemplate(&spec.Template)
	if spec.PodFailurePolicy == nil {
		return
	}
	for _, rule := range spec.PodFailurePolicy.Rules {
		for i := range rule.OnPodConditions {
			kind.FillZero(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func visitGatedJobSpec(spec *batchv1.JobSpec, found gated.Found) {
	gated.Pointer(found, "WorkloadWithJob", &spec.Scheduling)
}

func warnJobSpec(at *field.Path, spec *batchv1.JobSpec) []string {
	if !isIndexed(spec) || ptr.Deref(spec.Completions, 0) <= maxIndexes || ptr.Deref(spec.Parallelism, 0) <= maxParallelismOfHugeJobs {
		return nil
	}
	return []string{at.String() + ": In Indexed Jobs with a number of completions higher than 10^5 and a parallelism higher than 10^4, " +
		"Kubernetes might not be able to track completedIndexes when a big number of indexes fail"}
}

// inheritJobLabels shares the template's map, so that a Job without labels gets the generated ones too.
func inheritJobLabels(j *batchv1.Job) {
	if len(j.Labels) == 0 {
		j.Labels = j.Spec.Template.Labels
	}
}

// generatedJobLabels tie a Job's Pods to it alone.
func generatedJobLabels(j *batchv1.Job) map[string]string {
	return map[string]string{
		legacyJobNameLabel: j.Name, batchv1.JobNameLabel: j.Name,
		legacyJobUIDLabel: string(j.UID), batchv1.ControllerUidLabel: string(j.UID),
	}
}

// generateJobSelector leaves alone what the client set, for validation to refuse if it differs.
func generateJobSelector(j *batchv1.Job) {
	for key, value := range generatedJobLabels(j) {
		if !metav1.HasLabel(j.Spec.Template.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&j.Spec.Template.ObjectMeta, key, value)
		}
	}
	kind.Fill(&j.Spec.Selector, metav1.LabelSelector{})
	if _, set := j.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !set {
		metav1.AddLabelToSelector(j.Spec.Selector, batchv1.ControllerUidLabel, string(j.UID))
	}
}

func jobIs(j *batchv1.Job, conditionType batchv1.JobConditionType) bool {
	for _, c := range j.Status.Conditions {
		if c.Type == conditionType && c.Status == corev1.ConditionTrue {
			return true
		}
	}
	return false
}

func jobState(j *batchv1.Job) string {
	switch {
	case jobIs(j, batchv1.JobComplete):
		return "Complete"
	case jobIs(j, batchv1.JobFailed):
		return "Failed"
	case j.DeletionTimestamp != nil:
		return "Terminating"
	case jobIs(j, batchv1.JobSuspended):
		return "Suspended"
	case jobIs(j, batchv1.JobFailureTarget):
		return "FailureTarget"
	case jobIs(j, batchv1.JobSuccessCriteriaMet):
		return "SuccessCriteriaMet"
	}
	return "Running"
}

func jobCompletions(j *batchv1.Job) string {
	switch {
	case j.Spec.Completions != nil:
		return fmt.Sprintf("%d/%d", j.Status.Succeeded, *j.Spec.Completions)
	case *j.Spec.Parallelism > 1:
		return fmt.Sprintf("%d/1 of %d", j.Status.Succeeded, *j.Spec.Parallelism)
	}
	return fmt.Sprintf("%d/1", j.Status.Succeeded)
}

func jobDuration(j *batchv1.Job) string {
	switch start, end := j.Status.StartTime, j.Status.CompletionTime; {
	case start == nil:
		return ""
	case end == nil:
		return duration.HumanDuration(time.Since(start.Time))
	default:
		return duration.HumanDuration(end.Sub(start.Time))
	}
}
