package builtin

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

var daemonSetTemplate templateOf[appsv1.DaemonSet] = func(d *appsv1.DaemonSet) *corev1.PodTemplateSpec { return &d.Spec.Template }

func daemonSets(cfg Config) *kind.Resource {
	type ds = *appsv1.DaemonSet
	about := doc[appsv1.DaemonSetStatus]
	return kind.Single(kind.Spec[ds]{
		GroupVersion: appsv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "daemonsets", Short: []string{"ds"}, Categories: inAll, Namespaced: true},
		Default:      defaultDaemonSet,
		Generation:   func(d, old ds) bool { return !podspec.Same(&d.Spec, &old.Spec) },
		Rules: kind.Rules[ds]{
			Guard: func(_ *kind.Request, d, _ ds) error {
				_, err := numberAnnotation(d, appsv1.DeprecatedTemplateGeneration)
				return err
			},
			Prepare: func(r *kind.Request, d, old ds) {
				keepStatus(r, d, old)
				daemonSetTemplate.dropGated(d, old)
				countTemplates(d, old)
			},
			Validate: workloads(cfg).validateDaemonSet,
			Warn: func(d, old ds) []string {
				if old != nil && podspec.Same(&d.Spec.Template, &old.Spec.Template) {
					return nil
				}
				return podspec.TemplateWarnings(templatePath, &d.Spec.Template)
			},
			Ignores: []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[ds](),
			kind.Int("Desired", func(d ds) int32 { return d.Status.DesiredNumberScheduled }).About(about("desiredNumberScheduled")),
			kind.Int("Current", func(d ds) int32 { return d.Status.CurrentNumberScheduled }).About(about("currentNumberScheduled")),
			kind.Int("Ready", func(d ds) int32 { return d.Status.NumberReady }).About(lateDoc[extensions.DaemonSetStatus, appsv1.DaemonSetStatus]("numberReady")),
			kind.Int("Up-to-date", func(d ds) int32 { return d.Status.UpdatedNumberScheduled }).About(about("updatedNumberScheduled")),
			kind.Int("Available", func(d ds) int32 { return d.Status.NumberAvailable }).About(about("numberAvailable")),
			kind.Text("Node Selector", func(d ds) string { return labels.FormatLabels(d.Spec.Template.Spec.NodeSelector) }).About(doc[corev1.PodSpec]("nodeSelector")),
			kind.Age[ds](),
			containersColumn(daemonSetTemplate).Wide(),
			imagesColumn(daemonSetTemplate).Wide(),
			kind.Text("Selector", func(d ds) string { return metav1.FormatLabelSelector(d.Spec.Selector) }).About(lateDoc[extensions.DaemonSetSpec, appsv1.DaemonSetSpec]("selector")).Wide(),
		).Reading(withContainers("spec", "spec.selector", "spec.template.spec.nodeSelector", "status")...),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[ds]{
			Prepare: func(_ *kind.Request, d, old ds) {
				d.Spec = old.Spec
				countTemplates(d, old)
			},
			Validate: validateDaemonSetStatus,
			Ignores:  []string{"spec"},
		})},
	})
}

func defaultDaemonSet(d *appsv1.DaemonSet) {
	// The annotation stands for a number of an older version, so it is never absent.
	if !metav1.HasAnnotation(d.ObjectMeta, appsv1.DeprecatedTemplateGeneration) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
	}
	strategy := &d.Spec.UpdateStrategy
	kind.FillZero(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		kind.Fill(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		kind.Fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	if strategy.RollingUpdate != nil {
		kind.Fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0))
		kind.Fill(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	kind.Fill(&d.Spec.RevisionHistoryLimit, 10)
	podspec.DefaultTemplate(&d.Spec.Template)
}

// countTemplates keeps the annotation in which the controller looks for the template's generation.
func countTemplates(d, old *appsv1.DaemonSet) {
	generation, _ := numberAnnotation(cmp.Or(old, d), appsv1.DeprecatedTemplateGeneration) // Guard has refused a malformed one.
	if old == nil {
		generation = max(generation, 1)
	} else if !podspec.Same(&d.Spec.Template, &old.Spec.Template) {
		generation++
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(generation, 10))
}

func (w workloadRules) validateDaemonSet(e *kind.Errors, d, old *appsv1.DaemonSet) {
	spec, at := &d.Spec, specPath.Child("selector")
	checkSelector(e, at, spec.Selector)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		checkSelects(e, templatePath, selector, &spec.Template)
		if selector.Empty() {
			e.Invalid(at, spec.Selector, "empty selector is invalid for daemonset")
		}
	}
	w.Template(e, templatePath, &spec.Template, daemonSetTemplate.in(old))
	checkRunsForever(e, &spec.Template, "DaemonSet")
	checkTallies(e, specPath, tallyOf("minReadySeconds", spec.MinReadySeconds), optionalTally("revisionHistoryLimit", spec.RevisionHistoryLimit))
	validateDaemonSetStrategy(e, spec.UpdateStrategy)
	if old != nil {
		e.Immutable(at, spec.Selector, old.Spec.Selector)
	}
}

func validateDaemonSetStrategy(e *kind.Errors, strategy appsv1.DaemonSetUpdateStrategy) {
	at := specPath.Child("updateStrategy")
	kind.OneOf(e, at, strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	rolling, unavailableAt, surgeAt := strategy.RollingUpdate, at.Child("rollingUpdate", "maxUnavailable"), at.Child("rollingUpdate", "maxSurge")
	switch unavailable, surge := checkPortion(e, unavailableAt, rolling.MaxUnavailable), checkPortion(e, surgeAt, rolling.MaxSurge); {
	case unavailable != 0 && surge != 0:
		e.Invalid(surgeAt, rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
	case unavailable == 0 && surge == 0:
		e.Required(unavailableAt, "cannot be 0 when maxSurge is 0")
	}
}

func validateDaemonSetStatus(e *kind.Errors, d, old *appsv1.DaemonSet) {
	s := &d.Status
	checkTallies(e, statusPath,
		tallyOf("currentNumberScheduled", s.CurrentNumberScheduled),
		tallyOf("numberMisscheduled", s.NumberMisscheduled),
		tallyOf("desiredNumberScheduled", s.DesiredNumberScheduled),
		tallyOf("numberReady", s.NumberReady),
		tallyOf("observedGeneration", s.ObservedGeneration),
		tallyOf("updatedNumberScheduled", s.UpdatedNumberScheduled),
		tallyOf("numberAvailable", s.NumberAvailable),
		tallyOf("numberUnavailable", s.NumberUnavailable))
	checkCollisionCount(e, s.CollisionCount, old.Status.CollisionCount)
}
