package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

var replicaSetTemplate templateOf[appsv1.ReplicaSet] = func(r *appsv1.ReplicaSet) *corev1.PodTemplateSpec { return &r.Spec.Template }

func replicaSets(cfg Config) *kind.Resource {
	type rs = *appsv1.ReplicaSet
	return kind.Single(kind.Spec[rs]{
		GroupVersion: appsv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "replicasets", Short: []string{"rs"}, Categories: inAll, Namespaced: true},
		Default: func(r rs) {
			kind.Fill(&r.Spec.Replicas, 1)
			podspec.DefaultTemplate(&r.Spec.Template)
		},
		Generation: func(r, old rs) bool { return !podspec.Same(&r.Spec, &old.Spec) },
		Rules: kind.Rules[rs]{
			Prepare: func(req *kind.Request, r, old rs) {
				keepStatus(req, r, old)
				replicaSetTemplate.dropGated(r, old)
			},
			Validate: workloads(cfg).validateReplicaSet,
			Warn: func(r, old rs) []string {
				if old != nil && podspec.Same(&r.Spec, &old.Spec) {
					return nil
				}
				return workloadWarnings(r, old == nil, templatePath, &r.Spec.Template)
			},
			Ignores: []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[rs](),
			kind.Int("Desired", func(r rs) int32 { return *r.Spec.Replicas }).About(doc[appsv1.ReplicaSetSpec]("replicas")),
			kind.Int("Current", func(r rs) int32 { return r.Status.Replicas }).About(doc[appsv1.ReplicaSetStatus]("replicas")),
			kind.Int("Ready", func(r rs) int32 { return r.Status.ReadyReplicas }).About(doc[appsv1.ReplicaSetStatus]("readyReplicas")),
			kind.Age[rs](),
			containersColumn(replicaSetTemplate).Wide(),
			imagesColumn(replicaSetTemplate).Wide(),
			kind.Text("Selector", func(r rs) string { return metav1.FormatLabelSelector(r.Spec.Selector) }).About(lateDoc[extensions.ReplicaSetSpec, appsv1.ReplicaSetSpec]("selector")).Wide(),
		).Reading(withContainers("spec", "spec.replicas", "spec.selector", "status")...),
		Subresources: []kind.Subresource{
			scaleReplicas(func(r rs) (**int32, int32, *metav1.LabelSelector) {
				return &r.Spec.Replicas, r.Status.Replicas, r.Spec.Selector
			}),
			kind.View("status", kind.Rules[rs]{
				Prepare: func(_ *kind.Request, r, old rs) {
					r.Spec = old.Spec
					if old.Status.TerminatingReplicas == nil && !level.Enabled("DeploymentReplicaSetTerminatingReplicas") {
						r.Status.TerminatingReplicas = nil
					}
				},
				Validate: validateReplicaSetStatus,
				Ignores:  []string{"spec"},
			}),
		},
	})
}

func (w workloadRules) validateReplicaSet(e *kind.Errors, r, old *appsv1.ReplicaSet) {
	checkTallies(e, specPath, optionalTally("replicas", r.Spec.Replicas), tallyOf("minReadySeconds", r.Spec.MinReadySeconds))
	w.checkReplicated(e, r.Spec.Selector, &r.Spec.Template, replicaSetTemplate.in(old))
	if old != nil {
		e.Immutable(specPath.Child("selector"), r.Spec.Selector, old.Spec.Selector)
	}
}

func validateReplicaSetStatus(e *kind.Errors, r, _ *appsv1.ReplicaSet) {
	s := &r.Status
	checkTallies(e, statusPath, tallyOf("observedGeneration", s.ObservedGeneration), optionalTally("terminatingReplicas", s.TerminatingReplicas))
	checkReplicaCounts(e, s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", tallyOf("fullyLabeledReplicas", s.FullyLabeledReplicas))
}
