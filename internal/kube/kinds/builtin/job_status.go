package builtin

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// validateJobStatus holds any controller of a Job to the course that the built-in one takes.
// Most rules apply only when their fields change, so that an older status can still be updated.
func validateJobStatus(e *kind.Errors, j, old *batchv1.Job) {
	s := &j.Status
	checkTallies(e, statusPath, tallyOf("active", s.Active), tallyOf("succeeded", s.Succeeded), tallyOf("failed", s.Failed),
		optionalTally("ready", s.Ready), optionalTally("terminating", s.Terminating))
	if pods := s.UncountedTerminatedPods; pods != nil {
		seen := sets.New[types.UID]()
		checkUncountedPods(e, "succeeded", pods.Succeeded, seen)
		checkUncountedPods(e, "failed", pods.Failed, seen)
	}
	checkJobConditions(e, j, old)
	checkJobTimes(e, j, old)
	checkJobCounts(e, j, old)
	checkJobIndexes(e, j, old)
}

func checkUncountedPods(e *kind.Errors, list string, uids []types.UID, seen sets.Set[types.UID]) {
	for i, uid := range uids {
		if at := statusPath.Child("uncountedTerminatedPods", list).Index(i); uid == "" {
			e.Invalid(at, uid, "must not be empty")
		} else {
			checkUnique(e, at, uid, seen)
		}
	}
}

func jobFinished(j *batchv1.Job) bool {
	return jobIs(j, batchv1.JobComplete) || jobIs(j, batchv1.JobFailed)
}

func checkJobConditions(e *kind.Errors, j, old *batchv1.Job) {
	const complete, failed, doomed, met = batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet
	refuse := func(broken bool, detail string) {
		if broken {
			e.Invalid(statusPath.Child("conditions"), field.OmitValueType{}, detail)
		}
	}
	is := func(t batchv1.JobConditionType) bool { return jobIs(j, t) }
	changed := func(a, b batchv1.JobConditionType) bool { return is(a) != jobIs(old, a) || is(b) != jobIs(old, b) }
	refuse(changed(complete, failed) && is(complete) && is(failed), "cannot set Complete=True and Failed=true conditions")
	refuse(changed(complete, doomed) && is(complete) && is(doomed), "cannot set Complete=True and FailureTarget=true conditions")
	refuse(changed(failed, doomed) && is(failed) && !is(doomed), "cannot set Failed=True condition without the FailureTarget=true condition")
	refuse(changed(complete, met) && is(complete) && !is(met), "cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	refuse(is(met) && is(failed), "cannot set SuccessCriteriaMet=True and Failed=true conditions")
	refuse(is(met) && is(doomed), "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions")
	refuse(j.Spec.SuccessPolicy != nil && is(complete) && !is(met), "cannot set Complete=True for Job with SuccessPolicy unless SuccessCriteriaMet=True")
	for _, t := range []batchv1.JobConditionType{failed, complete, doomed} {
		refuse(jobIs(old, t) && !is(t), fmt.Sprintf("cannot disable the terminal %s=True condition", t))
	}
	refuse(jobIs(old, met) && !is(met), "cannot disable the SuccessCriteriaMet=True condition")
	refuse(jobIs(old, complete) && !jobIs(old, met) && is(met), "cannot set SuccessCriteriaMet=True for Job already has Complete=true conditions")
}

func checkJobTimes(e *kind.Errors, j, old *batchv1.Job) {
	start, end, was := j.Status.StartTime, j.Status.CompletionTime, &old.Status
	startAt, endAt := statusPath.Child("startTime"), statusPath.Child("completionTime")
	startChanged, endChanged := !start.Equal(was.StartTime), !end.Equal(was.CompletionTime)
	if complete := jobIs(j, batchv1.JobComplete); endChanged || complete != jobIs(old, batchv1.JobComplete) {
		if complete && end == nil {
			e.Required(endAt, "completionTime is required for Complete jobs")
		} else if !complete && end != nil {
			e.Invalid(endAt, end, "cannot set completionTime when there is no Complete=True condition")
		}
	}
	if (startChanged || endChanged) && end.Before(start) {
		e.Invalid(endAt, end, "must be equal to or after `startTime`")
	}
	neverRuns := *j.Spec.Suspend && ptr.Equal(j.Spec.Completions, new(int32(0)))
	if start == nil && jobFinished(j) && (startChanged || !jobFinished(old)) && !neverRuns {
		e.Required(startAt, "startTime is required for finished job")
	}
	if endChanged && was.CompletionTime != nil && end != nil {
		e.Invalid(endAt, end, "field is immutable")
	}
	resumes := jobIs(old, batchv1.JobSuspended) && slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionFalse
	})
	if startChanged && was.StartTime != nil && !*j.Spec.Suspend && !resumes {
		e.Add(level.Since(36,
			field.Invalid(startAt, start, "field is immutable for unsuspended job once set"),
			field.Required(startAt, "startTime cannot be removed for unsuspended job")))
	}
}

func checkJobCounts(e *kind.Errors, j, old *batchv1.Job) {
	s, was := &j.Status, &old.Status
	if jobFinished(j) {
		justNow := !jobFinished(old)
		if s.Active > 0 && (justNow || s.Active != was.Active) {
			e.Invalid(statusPath.Child("active"), s.Active, "active>0 is invalid for finished job")
		}
		if pods := s.UncountedTerminatedPods; pods != nil && len(pods.Failed)+len(pods.Succeeded) > 0 && (justNow || !same(pods, was.UncountedTerminatedPods)) {
			e.Invalid(statusPath.Child("uncountedTerminatedPods"), pods, "must be empty for finished job")
		}
		if ptr.Deref(s.Terminating, 0) > 0 && (justNow || !ptr.Equal(s.Terminating, was.Terminating)) {
			e.Invalid(statusPath.Child("terminating"), s.Terminating, "terminating>0 is invalid for finished job")
		}
	}
	if s.Ready != nil && *s.Ready > s.Active && (s.Active != was.Active || !ptr.Equal(s.Ready, was.Ready)) {
		e.Invalid(statusPath.Child("ready"), *s.Ready, "cannot set more ready pods than active")
	}
	if s.Failed < was.Failed {
		e.Invalid(statusPath.Child("failed"), s.Failed, "cannot decrease the failed counter")
	}
	// Scaling an indexed Job down takes its succeeded indexes with it.
	if elastic := isIndexed(&j.Spec) && ptr.Equal(j.Spec.Completions, j.Spec.Parallelism); s.Succeeded < was.Succeeded && !elastic {
		e.Invalid(statusPath.Child("succeeded"), s.Succeeded, "cannot decrease the succeeded counter")
	}
}

func checkJobIndexes(e *kind.Errors, j, old *batchv1.Job) {
	s, completedAt, failedAt := &j.Status, statusPath.Child("completedIndexes"), statusPath.Child("failedIndexes")
	completedChanged, failedChanged := s.CompletedIndexes != old.Status.CompletedIndexes, !ptr.Equal(s.FailedIndexes, old.Status.FailedIndexes)
	if completedChanged && s.CompletedIndexes != "" && !isIndexed(&j.Spec) {
		e.Invalid(completedAt, s.CompletedIndexes, "cannot set non-empty completedIndexes when non-indexed completion mode")
	}
	if failedChanged && s.FailedIndexes != nil && j.Spec.BackoffLimitPerIndex == nil {
		e.Invalid(failedAt, *s.FailedIndexes, "cannot set non-null failedIndexes when backoffLimitPerIndex is null")
	}
	if j.Spec.Completions == nil || !completedChanged && !failedChanged {
		return
	}
	read := func(changed bool, at *field.Path, name, text string) []indexRange {
		if !changed {
			return checkIndexes(&kind.Errors{}, at, name, text, *j.Spec.Completions)
		}
		return checkIndexes(e, at, name, text, *j.Spec.Completions)
	}
	completed := read(completedChanged, completedAt, "completedIndexes", s.CompletedIndexes)
	failed := read(failedChanged && j.Spec.BackoffLimitPerIndex != nil, failedAt, "failedIndexes", ptr.Deref(s.FailedIndexes, ""))
	for len(completed) > 0 && len(failed) > 0 {
		switch c, f := completed[0], failed[0]; {
		case c.last < f.first:
			completed = completed[1:]
		case f.last < c.first:
			failed = failed[1:]
		default:
			e.Invalid(failedAt, *s.FailedIndexes, fmt.Sprintf("failedIndexes and completedIndexes overlap at index: %d", max(c.first, f.first)))
			return
		}
	}
}
