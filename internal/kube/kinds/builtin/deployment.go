package builtin

import (
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// rollbackKey stands for spec.rollbackTo, which apps/v1 no longer has.
const rollbackKey = "deprecated.deployment.rollback.to"

var deploymentTemplate templateOf[appsv1.Deployment] = func(d *appsv1.Deployment) *corev1.PodTemplateSpec { return &d.Spec.Template }

func deployments(cfg Config) *kind.Resource {
	type deployment = *appsv1.Deployment
	// The controller copies annotations to ReplicaSets, so they count as a change too.
	changed := func(d, old deployment) bool {
		return !podspec.Same(&d.Spec, &old.Spec) || !maps.Equal(d.Annotations, old.Annotations)
	}
	return kind.Single(kind.Spec[deployment]{
		GroupVersion: appsv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "deployments", Short: []string{"deploy"}, Categories: inAll, Namespaced: true},
		Default:      defaultDeployment,
		Generation:   changed,
		Rules: kind.Rules[deployment]{
			Guard: func(_ *kind.Request, d, _ deployment) error {
				_, err := numberAnnotation(d, rollbackKey)
				return err
			},
			Prepare: func(r *kind.Request, d, old deployment) {
				keepStatus(r, d, old)
				deploymentTemplate.dropGated(d, old)
			},
			Validate: workloads(cfg).validateDeployment,
			Warn: func(d, old deployment) []string {
				if old != nil && !changed(d, old) {
					return nil
				}
				return workloadWarnings(d, old == nil, templatePath, &d.Spec.Template)
			},
			Ignores: []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[deployment](),
			kind.Text("Ready", func(d deployment) string { return fmt.Sprintf("%d/%d", d.Status.ReadyReplicas, *d.Spec.Replicas) }).About("Number of the pod with ready state"),
			countColumn("Up-to-date", func(d deployment) int32 { return d.Status.UpdatedReplicas }).About(doc[appsv1.DeploymentStatus]("updatedReplicas")),
			countColumn("Available", func(d deployment) int32 { return d.Status.AvailableReplicas }).About(doc[appsv1.DeploymentStatus]("availableReplicas")),
			kind.Age[deployment](),
			containersColumn(deploymentTemplate).Wide(),
			imagesColumn(deploymentTemplate).Wide(),
			kind.Text("Selector", func(d deployment) string { return metav1.FormatLabelSelector(d.Spec.Selector) }).About(lateDoc[extensions.DeploymentSpec, appsv1.DeploymentSpec]("selector")).Wide(),
		).Reading(withContainers("spec", "spec.replicas", "spec.selector", "status")...),
		Subresources: []kind.Subresource{
			scaleReplicas(func(d deployment) (**int32, int32, *metav1.LabelSelector) {
				return &d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector
			}),
			kind.View("status", kind.Rules[deployment]{
				Prepare: func(_ *kind.Request, d, old deployment) {
					d.Spec, d.Labels = old.Spec, old.Labels
					if old.Status.TerminatingReplicas == nil && !level.Enabled("DeploymentReplicaSetTerminatingReplicas") {
						d.Status.TerminatingReplicas = nil
					}
				},
				Validate: validateDeploymentStatus,
				Ignores:  []string{"spec", "metadata.labels"},
			}),
		},
	})
}

func defaultDeployment(d *appsv1.Deployment) {
	spec := &d.Spec
	kind.Fill(&spec.Replicas, 1)
	kind.Fill(&spec.RevisionHistoryLimit, 10)
	kind.Fill(&spec.ProgressDeadlineSeconds, 600)
	kind.FillZero(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		kind.Fill(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		kind.Fill(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		kind.Fill(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	podspec.DefaultTemplate(&spec.Template)
}

func (w workloadRules) validateDeployment(e *kind.Errors, d, old *appsv1.Deployment) {
	spec := &d.Spec
	checkTallies(e, specPath, optionalTally("replicas", spec.Replicas))
	w.checkReplicated(e, spec.Selector, &spec.Template, deploymentTemplate.in(old))
	validateDeploymentStrategy(e, spec.Strategy)
	checkTallies(e, specPath,
		tallyOf("minReadySeconds", spec.MinReadySeconds),
		optionalTally("revisionHistoryLimit", spec.RevisionHistoryLimit),
		optionalTally("progressDeadlineSeconds", spec.ProgressDeadlineSeconds))
	if revision, err := numberAnnotation(d, rollbackKey); err == nil {
		checkTallies(e, specPath.Child("rollback"), tallyOf("version", revision))
	}
	if deadline := *spec.ProgressDeadlineSeconds; deadline <= spec.MinReadySeconds {
		e.Invalid(specPath.Child("progressDeadlineSeconds"), deadline, "must be greater than minReadySeconds")
	}
	if old != nil {
		e.Immutable(specPath.Child("selector"), spec.Selector, old.Spec.Selector)
	}
}

func validateDeploymentStrategy(e *kind.Errors, strategy appsv1.DeploymentStrategy) {
	at := specPath.Child("strategy", "rollingUpdate")
	switch rolling := strategy.RollingUpdate; strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if rolling != nil {
			e.Forbidden(at, "may not be specified when strategy `type` is 'Recreate'")
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		unavailable, surge := checkPortion(e, at.Child("maxUnavailable"), rolling.MaxUnavailable), checkShare(e, at.Child("maxSurge"), rolling.MaxSurge)
		if unavailable == 0 && surge == 0 {
			e.Invalid(at.Child("maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		kind.OneOf(e, specPath.Child("strategy"), strategy.Type, appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	}
}

func validateDeploymentStatus(e *kind.Errors, d, old *appsv1.Deployment) {
	s := &d.Status
	checkTallies(e, statusPath,
		tallyOf("observedGeneration", s.ObservedGeneration),
		tallyOf("unavailableReplicas", s.UnavailableReplicas),
		optionalTally("terminatingReplicas", s.TerminatingReplicas))
	checkReplicaCounts(e, s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", tallyOf("updatedReplicas", s.UpdatedReplicas))
	checkCollisionCount(e, s.CollisionCount, old.Status.CollisionCount)
}
