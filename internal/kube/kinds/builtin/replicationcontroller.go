package builtin

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

var controllerTemplate templateOf[corev1.ReplicationController] = func(r *corev1.ReplicationController) *corev1.PodTemplateSpec { return r.Spec.Template }

func replicationControllers(cfg Config) *kind.Resource {
	type rc = *corev1.ReplicationController
	return storedUnder("controllers", kind.Spec[rc]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "replicationcontrollers", Short: []string{"rc"}, Categories: inAll, Namespaced: true},
		Traits:       kind.Traits{OrphanByDefault: true, ValidName: nameIsLongName},
		Default:      defaultReplicationController,
		Generation:   func(r, old rc) bool { return !podspec.Same(&r.Spec, &old.Spec) },
		Rules: kind.Rules[rc]{
			Prepare: func(req *kind.Request, r, old rc) {
				keepStatus(req, r, old)
				controllerTemplate.dropGated(r, old)
			},
			Validate: workloads(cfg).validateReplicationController,
			Warn: func(r, old rc) []string {
				if old != nil && podspec.Same(&r.Spec, &old.Spec) {
					return nil
				}
				// On an update, kube-apiserver looks at the template that is being replaced.
				return workloadWarnings(r, old == nil, templatePath, cmp.Or(old, r).Spec.Template)
			},
			Ignores: []string{"status"},
		},
		Fields: map[string]func(rc) string{"status.replicas": func(r rc) string { return strconv.Itoa(int(r.Status.Replicas)) }},
		Table: kind.Columns(
			kind.Name[rc](),
			kind.Int("Desired", func(r rc) int32 { return *r.Spec.Replicas }).About(doc[corev1.ReplicationControllerSpec]("replicas")),
			kind.Int("Current", func(r rc) int32 { return r.Status.Replicas }).About(doc[corev1.ReplicationControllerStatus]("replicas")),
			kind.Int("Ready", func(r rc) int32 { return r.Status.ReadyReplicas }).About(doc[corev1.ReplicationControllerStatus]("readyReplicas")),
			kind.Age[rc](),
			containersColumn(controllerTemplate).Wide(),
			imagesColumn(controllerTemplate).Wide(),
			kind.Text("Selector", func(r rc) string { return labels.FormatLabels(r.Spec.Selector) }).About(doc[corev1.ReplicationControllerSpec]("selector")).Wide(),
		),
		Subresources: []kind.Subresource{
			scaleReplicas(func(r rc) (**int32, int32, *metav1.LabelSelector) {
				return &r.Spec.Replicas, r.Status.Replicas, &metav1.LabelSelector{MatchLabels: r.Spec.Selector}
			}),
			statusView(func(e *kind.Errors, r, _ rc) {
				s := &r.Status
				checkTallies(e, statusPath, tallyOf("observedGeneration", s.ObservedGeneration))
				checkReplicaCounts(e, s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", tallyOf("fullyLabeledReplicas", s.FullyLabeledReplicas))
			}),
		},
	})
}

func defaultReplicationController(r *corev1.ReplicationController) {
	kind.Fill(&r.Spec.Replicas, 1)
	template := r.Spec.Template
	if template == nil {
		return
	}
	podspec.DefaultTemplate(template)
	if len(r.Spec.Selector) == 0 {
		r.Spec.Selector = template.Labels
	}
	if len(r.Labels) == 0 {
		r.Labels = template.Labels
	}
}

func (w workloadRules) validateReplicationController(e *kind.Errors, r, old *corev1.ReplicationController) {
	checkTallies(e, specPath, optionalTally("replicas", r.Spec.Replicas), tallyOf("minReadySeconds", r.Spec.MinReadySeconds))
	if len(r.Spec.Selector) == 0 {
		e.Required(specPath.Child("selector"), "")
	}
	if r.Spec.Template == nil {
		e.Required(templatePath, "")
		return
	}
	checkSelects(e, templatePath, labels.SelectorFromValidatedSet(r.Spec.Selector), r.Spec.Template)
	w.Template(e, templatePath, r.Spec.Template, controllerTemplate.in(old))
	checkRunsForever(e, r.Spec.Template, "ReplicationController")
}
