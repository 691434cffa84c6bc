package builtin

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// The limits of an indexed Job keep the lists of indexes in its status small enough to store.
const (
	maxIndexes               = 100_000
	maxParallelismOfHugeJobs = 10_000
	maxManagedByLength       = 63
)

func (w workloadRules) validateJob(e *kind.Errors, j, old *batchv1.Job) {
	spec := &j.Spec
	if !*spec.ManualSelector && spec.Selector != nil && (old == nil || !level.AtLeast(37)) {
		checkGeneratedSelector(e, j, old)
	}
	w.checkJobSpec(e, specPath, spec, jobTemplate.in(old))
	if spec.Selector == nil {
		e.Required(specPath.Child("selector"), "")
	}
	checkSelector(e, specPath.Child("selector"), spec.Selector)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		checkSelects(e, templatePath, selector, &spec.Template)
	}
	if completions := ptr.Deref(spec.Completions, 0); isIndexed(spec) && completions > 0 {
		if hostname := fmt.Sprintf("%s-%d", j.Name, completions-1); len(validation.IsDNS1123Label(hostname)) > 0 {
			e.Invalid(metadataPath.Child("name"), j.Name, "will not able to create pod with invalid DNS label: "+hostname)
		}
	}
	if old != nil {
		checkJobChanges(e, j, old)
	}
}

func isIndexed(spec *batchv1.JobSpec) bool {
	return spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion
}

func checkGeneratedSelector(e *kind.Errors, j, old *batchv1.Job) {
	at, generated, given := templatePath.Child("metadata", "labels"), generatedJobLabels(j), j.Spec.Template.Labels
	if old != nil && (old.Spec.Template.Labels[batchv1.JobNameLabel] == "" || old.Spec.Template.Labels[batchv1.ControllerUidLabel] == "") {
		// The Job is older than the prefixed labels.
		delete(generated, batchv1.JobNameLabel)
		delete(generated, batchv1.ControllerUidLabel)
	}
	for _, key := range []string{legacyJobUIDLabel, legacyJobNameLabel, batchv1.ControllerUidLabel, batchv1.JobNameLabel} {
		want, needed := generated[key]
		if value, set := given[key]; needed && !set {
			e.Required(at.Key(key), fmt.Sprintf("must be '%s'", want))
		} else if needed && value != want {
			e.Invalid(at.Key(key), given, fmt.Sprintf("must be '%s'", want))
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(j.Spec.Selector); err == nil && !selector.Matches(labels.Set(generated)) {
		e.Invalid(specPath.Child("selector"), j.Spec.Selector, "`selector` not auto-generated")
	}
}

// checkJobSpec checks what a Job and a CronJob's template share. The latter has no defaults.
func (w workloadRules) checkJobSpec(e *kind.Errors, at *field.Path, spec *batchv1.JobSpec, oldTemplate *corev1.PodTemplateSpec) {
	checkTallies(e, at,
		optionalTally("parallelism", spec.Parallelism),
		optionalTally("completions", spec.Completions),
		optionalTally("activeDeadlineSeconds", spec.ActiveDeadlineSeconds),
		optionalTally("backoffLimit", spec.BackoffLimit),
		optionalTally("ttlSecondsAfterFinished", spec.TTLSecondsAfterFinished),
		optionalTally("backoffLimitPerIndex", spec.BackoffLimitPerIndex),
		optionalTally("maxFailedIndexes", spec.MaxFailedIndexes))
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		e.Required(at.Child("backoffLimitPerIndex"), "when maxFailedIndexes is specified")
	}
	if spec.ManagedBy != nil {
		e.Add(validation.IsDomainPrefixedPath(at.Child("managedBy"), *spec.ManagedBy)...)
		checkLength(e, at.Child("managedBy"), *spec.ManagedBy, maxManagedByLength)
	}
	if spec.CompletionMode != nil {
		kind.OneOf(e, at.Child("completionMode"), *spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	}
	if isIndexed(spec) {
		checkIndexedJob(e, at, spec)
	} else {
		checkUnindexedJob(e, at, spec)
	}
	if spec.PodFailurePolicy != nil {
		checkPodFailurePolicy(e, at.Child("podFailurePolicy", "rules"), spec)
	}
	if policy := spec.PodReplacementPolicy; policy != nil && spec.PodFailurePolicy != nil {
		kind.OneOf(e, at.Child("podReplacementPolicy"), *policy, batchv1.Failed)
	} else if policy != nil {
		kind.OneOf(e, at.Child("podReplacementPolicy"), *policy, batchv1.Failed, batchv1.TerminatingOrFailed)
	}

	w.Template(e, at.Child("template"), &spec.Template, oldTemplate)
	switch at, policy := at.Child("template", "spec", "restartPolicy"), spec.Template.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways: // The default, so it was probably left out.
		e.Required(at, `valid values: "OnFailure", "Never"`)
	case policy == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil:
		e.Invalid(at, policy, `only "Never" is supported when podFailurePolicy is specified`)
	default:
		kind.OneOf(e, at, policy, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	}
}

func checkUnindexedJob(e *kind.Errors, at *field.Path, spec *batchv1.JobSpec) {
	const detail = "requires indexed completion mode"
	plain := spec.CompletionMode == nil || *spec.CompletionMode == batchv1.NonIndexedCompletion
	if plain && spec.BackoffLimitPerIndex != nil {
		e.Invalid(at.Child("backoffLimitPerIndex"), *spec.BackoffLimitPerIndex, detail)
	}
	if plain && spec.MaxFailedIndexes != nil {
		e.Invalid(at.Child("maxFailedIndexes"), *spec.MaxFailedIndexes, detail)
	}
	if spec.SuccessPolicy != nil {
		e.Invalid(at.Child("successPolicy"), *spec.SuccessPolicy, detail)
	}
}

func checkIndexedJob(e *kind.Errors, at *field.Path, spec *batchv1.JobSpec) {
	atMost := func(name string, value *int32, limit int32, detail string) {
		if value != nil && *value > limit {
			e.Invalid(at.Child(name), *value, "must be less than or equal to "+detail)
		}
	}
	if spec.Completions == nil {
		e.Required(at.Child("completions"), "when completion mode is Indexed")
	} else {
		atMost("maxFailedIndexes", spec.MaxFailedIndexes, *spec.Completions, "completions")
	}
	atMost("parallelism", spec.Parallelism, maxIndexes, fmt.Sprint(maxIndexes, " when completion mode is Indexed"))
	atMost("maxFailedIndexes", spec.MaxFailedIndexes, maxIndexes, fmt.Sprint(maxIndexes))
	if ptr.Deref(spec.Completions, 0) > maxIndexes && spec.BackoffLimitPerIndex != nil {
		when := fmt.Sprintf("when completions are above %d and used with backoff limit per index", maxIndexes)
		if spec.MaxFailedIndexes == nil {
			e.Required(at.Child("maxFailedIndexes"), fmt.Sprintf("must be specified when completions is above %d", maxIndexes))
		}
		atMost("parallelism", spec.Parallelism, maxParallelismOfHugeJobs, fmt.Sprint(maxParallelismOfHugeJobs, " ", when))
		atMost("maxFailedIndexes", spec.MaxFailedIndexes, maxParallelismOfHugeJobs, fmt.Sprint(maxParallelismOfHugeJobs, " ", when))
	}
	if spec.SuccessPolicy != nil && spec.Completions != nil {
		checkSuccessPolicy(e, at.Child("successPolicy", "rules"), spec.SuccessPolicy.Rules, *spec.Completions)
	}
}

func checkJobChanges(e *kind.Errors, j, old *batchv1.Job) {
	spec, was := &j.Spec, &old.Spec
	switch at := specPath.Child("completions"); {
	case !isIndexed(spec):
		e.Immutable(at, spec.Completions, was.Completions)
	case spec.Completions != nil && !ptr.Equal(spec.Completions, was.Completions) && *spec.Completions != *spec.Parallelism:
		e.Invalid(at, spec.Completions, "can only be modified in tandem with spec.parallelism")
	}
	e.Immutable(specPath.Child("selector"), spec.Selector, was.Selector)
	checkJobTemplateChange(e, &spec.Template, old)
	e.Immutable(specPath.Child("completionMode"), spec.CompletionMode, was.CompletionMode)
	e.Immutable(specPath.Child("podFailurePolicy"), spec.PodFailurePolicy, was.PodFailurePolicy)
	e.Immutable(specPath.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, was.BackoffLimitPerIndex)
	e.Immutable(specPath.Child("managedBy"), spec.ManagedBy, was.ManagedBy)
	e.Immutable(specPath.Child("successPolicy"), spec.SuccessPolicy, was.SuccessPolicy)
}

// checkJobTemplateChange lets a queue place and size a Job while it is suspended and runs no Pod.
func checkJobTemplateChange(e *kind.Errors, template *corev1.PodTemplateSpec, old *batchv1.Job) {
	allowed, neverRan := old.Spec.Template, *old.Spec.Suspend && old.Status.StartTime == nil
	idle := (neverRan || *old.Spec.Suspend && jobIs(old, batchv1.JobSuspended)) && old.Status.Active == 0
	movable := neverRan
	if level.Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
		movable = idle
	}
	if movable {
		allowed = withPlacementOf(template, allowed)
	}
	if idle && level.Enabled("MutablePodResourcesForSuspendedJobs") {
		allowed.Spec.Containers = withResourcesOf(template.Spec.Containers, allowed.Spec.Containers)
		allowed.Spec.InitContainers = withResourcesOf(template.Spec.InitContainers, allowed.Spec.InitContainers)
		if !podspec.Same(&template.Spec, &allowed.Spec) {
			e.Invalid(templatePath.Child("spec"), template.Spec, "field is immutable")
		}
	} else if !podspec.Same(template, &allowed) {
		e.Invalid(templatePath, *template, "field is immutable")
	}
}

func withResourcesOf(from, containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range min(len(from), len(containers)) {
		containers[i].Resources = from[i].Resources
	}
	return containers
}

// withPlacementOf takes over what decides where a Job runs.
func withPlacementOf(from *corev1.PodTemplateSpec, t corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	t.Labels, t.Annotations = from.Labels, from.Annotations
	t.Spec.NodeSelector, t.Spec.Tolerations, t.Spec.SchedulingGates = from.Spec.NodeSelector, from.Spec.Tolerations, from.Spec.SchedulingGates
	affinity := ptr.Deref(t.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = ptr.Deref(from.Spec.Affinity, corev1.Affinity{}).NodeAffinity
	t.Spec.Affinity = &affinity
	if from.Spec.Affinity == nil && affinity == (corev1.Affinity{}) {
		t.Spec.Affinity = nil
	}
	return t
}
