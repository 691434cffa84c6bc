package builtin

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

var statefulSetTemplate templateOf[appsv1.StatefulSet] = func(s *appsv1.StatefulSet) *corev1.PodTemplateSpec { return &s.Spec.Template }

func statefulSets(cfg Config) *kind.Resource {
	type sts = *appsv1.StatefulSet
	return kind.Single(kind.Spec[sts]{
		GroupVersion: appsv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "statefulsets", Short: []string{"sts"}, Categories: inAll, Namespaced: true},
		Traits:       kind.Traits{ValidName: apivalidation.NameIsDNSLabel},
		Default:      defaultStatefulSet,
		Generation:   func(s, old sts) bool { return !podspec.Same(&s.Spec, &old.Spec) },
		Rules: kind.Rules[sts]{
			Prepare:  prepareStatefulSet,
			Validate: workloads(cfg).validateStatefulSet,
			Warn:     warnStatefulSet,
			Ignores:  []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[sts](),
			kind.Text("Ready", func(s sts) string { return fmt.Sprintf("%d/%d", s.Status.ReadyReplicas, *s.Spec.Replicas) }).About("Number of the pod with ready state"),
			kind.Age[sts](),
			containersColumn(statefulSetTemplate).Wide(),
			imagesColumn(statefulSetTemplate).Wide(),
		).Reading(withContainers("spec", "spec.replicas", "status.readyReplicas")...),
		Subresources: []kind.Subresource{
			scaleReplicas(func(s sts) (**int32, int32, *metav1.LabelSelector) {
				return &s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector
			}),
			statusView(validateStatefulSetStatus),
		},
	})
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec, strategy := &s.Spec, &s.Spec.UpdateStrategy
	kind.Fill(&spec.Replicas, 1)
	kind.Fill(&spec.RevisionHistoryLimit, 10)
	kind.FillZero(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		kind.Fill(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		kind.Fill(&strategy.RollingUpdate.Partition, 0)
		if level.Enabled("MaxUnavailableStatefulSet") {
			kind.Fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		}
	}
	kind.Fill(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	kind.FillZero(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	kind.FillZero(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	podspec.DefaultTemplate(&spec.Template)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		kind.FillZero(&claim.Status.Phase, corev1.ClaimPending)
		podspec.DefaultClaimSpec(&claim.Spec)
		podspec.RoundUp(claim.Status.Capacity)
		podspec.RoundUp(claim.Status.AllocatedResources)
	}
}

func prepareStatefulSet(r *kind.Request, s, old *appsv1.StatefulSet) {
	keepStatus(r, s, old)
	statefulSetTemplate.dropGated(s, old)
	gated.Drop(func(s *appsv1.StatefulSet, found gated.Found) {
		if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
			gated.Pointer(found, "MaxUnavailableStatefulSet", &rolling.MaxUnavailable)
		}
	}, s, old)
}

func (w workloadRules) validateStatefulSet(e *kind.Errors, s, old *appsv1.StatefulSet) {
	spec := &s.Spec
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		e.Invalid(specPath.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
	}
	validateStatefulSetStrategy(e, spec.UpdateStrategy)
	at, retention := specPath.Child("persistentVolumeClaimRetentionPolicy"), spec.PersistentVolumeClaimRetentionPolicy
	retentions := []appsv1.PersistentVolumeClaimRetentionPolicyType{appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	kind.OneOf(e, at.Child("whenDeleted"), retention.WhenDeleted, retentions...)
	kind.OneOf(e, at.Child("whenScaled"), retention.WhenScaled, retentions...)
	checkTallies(e, specPath, optionalTally("replicas", spec.Replicas), tallyOf("minReadySeconds", spec.MinReadySeconds))
	if spec.Ordinals != nil {
		checkTallies(e, specPath, tallyOf("ordinals.start", spec.Ordinals.Start))
	}
	if selector := checkWorkloadSelector(e, spec.Selector, "statefulset", ""); selector != nil {
		checkSelects(e, templatePath, selector, &spec.Template)
		w.checkStatefulTemplate(e, s, old)
	}
	checkRunsForever(e, &spec.Template, "StatefulSet")

	// An update can't change these, so it needn't answer for them.
	if old == nil {
		checkIfSet(e, specPath.Child("serviceName"), spec.ServiceName, validation.IsDNS1123Label)
		for i := range spec.VolumeClaimTemplates {
			podspec.ClaimSpec(e, specPath.Child("volumeClaimTemplates").Index(i).Child("spec"), &spec.VolumeClaimTemplates[i].Spec)
		}
	} else if level.AtLeast(37) {
		e.Immutable(specPath.Child("selector"), spec.Selector, old.Spec.Selector)
		e.Immutable(specPath.Child("volumeClaimTemplates"), spec.VolumeClaimTemplates, old.Spec.VolumeClaimTemplates)
		e.Immutable(specPath.Child("serviceName"), spec.ServiceName, old.Spec.ServiceName)
		e.Immutable(specPath.Child("podManagementPolicy"), spec.PodManagementPolicy, old.Spec.PodManagementPolicy)
	} else if !podspec.Same(fixedStatefulSpec(spec), fixedStatefulSpec(&old.Spec)) {
		e.Forbidden(specPath, "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
			"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	}
}

func fixedStatefulSpec(spec *appsv1.StatefulSetSpec) *appsv1.StatefulSetSpec {
	return &appsv1.StatefulSetSpec{
		Selector: spec.Selector, VolumeClaimTemplates: spec.VolumeClaimTemplates, ServiceName: spec.ServiceName, PodManagementPolicy: spec.PodManagementPolicy,
	}
}

// checkStatefulTemplate lets off a set whose template was invalid already: for years it wasn't checked.
func (w workloadRules) checkStatefulTemplate(e *kind.Errors, s, old *appsv1.StatefulSet) {
	var now, before kind.Errors
	w.Template(&now, templatePath, templateWithClaims(s), statefulSetTemplate.in(old))
	if len(now.List) > 0 && old != nil {
		w.Template(&before, templatePath, templateWithClaims(old), &old.Spec.Template)
	}
	if len(before.List) == 0 {
		e.Add(now.List...)
	}
}

// templateWithClaims is the template as the controller completes it: with a volume for each claim, and its own host names.
func templateWithClaims(s *appsv1.StatefulSet) *corev1.PodTemplateSpec {
	template, claimed := s.Spec.Template, sets.New[string]()
	template.Spec.Volumes, template.Spec.Hostname, template.Spec.Subdomain = nil, "", ""
	for i := range s.Spec.VolumeClaimTemplates {
		if name := s.Spec.VolumeClaimTemplates[i].Name; !claimed.Has(name) {
			claimed.Insert(name)
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	}
	for _, v := range s.Spec.Template.Spec.Volumes {
		if !claimed.Has(v.Name) {
			template.Spec.Volumes = append(template.Spec.Volumes, v)
		}
	}
	return &template
}

func validateStatefulSetStrategy(e *kind.Errors, strategy appsv1.StatefulSetUpdateStrategy) {
	at, rolling := specPath.Child("updateStrategy"), strategy.RollingUpdate
	switch {
	case strategy.Type != appsv1.RollingUpdateStatefulSetStrategyType && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType:
		e.Invalid(at, strategy, "must be 'RollingUpdate' or 'OnDelete'")
	case rolling == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		e.Invalid(at.Child("rollingUpdate"), rolling, "only allowed for updateStrategy 'RollingUpdate'")
	default:
		checkTallies(e, at.Child("rollingUpdate"), optionalTally("partition", rolling.Partition))
		if at := at.Child("rollingUpdate", "maxUnavailable"); rolling.MaxUnavailable != nil && checkPortion(e, at, rolling.MaxUnavailable) == 0 {
			e.Invalid(at, rolling.MaxUnavailable, "cannot be 0")
		}
	}
}

func warnStatefulSet(s, old *appsv1.StatefulSet) (warnings []string) {
	if old == nil || !podspec.Same(&s.Spec, &old.Spec) {
		warnings = podspec.TemplateWarnings(templatePath, &s.Spec.Template)
	}
	for i := range s.Spec.VolumeClaimTemplates {
		at := specPath.Child("volumeClaimTemplates").Index(i)
		if old != nil {
			at = at.Child("Spec")
		}
		warnings = append(warnings, podspec.ClaimSpecWarnings(at, &s.Spec.VolumeClaimTemplates[i].Spec)...)
	}
	if *s.Spec.RevisionHistoryLimit < 0 {
		warnings = append(warnings, "spec.revisionHistoryLimit: a negative value retains all historical revisions; a value >= 0 is recommended")
	}
	return warnings
}

func validateStatefulSetStatus(e *kind.Errors, set, old *appsv1.StatefulSet) {
	s := &set.Status
	checkTallies(e, statusPath, tallyOf("observedGeneration", s.ObservedGeneration))
	checkReplicaCounts(e, s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "status.readyReplicas",
		tallyOf("currentReplicas", s.CurrentReplicas), tallyOf("updatedReplicas", s.UpdatedReplicas))
	checkCollisionCount(e, s.CollisionCount, old.Status.CollisionCount)
}
