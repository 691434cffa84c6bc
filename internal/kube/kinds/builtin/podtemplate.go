package builtin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func podTemplates(cfg Config) *kind.Resource {
	type podTemplate = *corev1.PodTemplate
	var template templateOf[corev1.PodTemplate] = func(t podTemplate) *corev1.PodTemplateSpec { return &t.Template }
	at := field.NewPath("template")
	changed := func(t, old podTemplate) bool { return !podspec.Same(&t.Template, &old.Template) }
	return kind.Single(kind.Spec[podTemplate]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "podtemplates", Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default:      func(t podTemplate) { podspec.DefaultTemplate(&t.Template) },
		Generation:   changed,
		Rules: kind.Rules[podTemplate]{
			Prepare: func(_ *kind.Request, t, old podTemplate) { template.dropGated(t, old) },
			Validate: func(e *kind.Errors, t, old podTemplate) {
				workloads(cfg).Template(e, at, &t.Template, template.in(old))
			},
			Warn: func(t, old podTemplate) []string {
				if old != nil && !changed(t, old) {
					return nil
				}
				return podspec.TemplateWarnings(at, &t.Template)
			},
		},
		Table: kind.Columns(
			kind.Name[podTemplate](),
			containersColumn(template),
			imagesColumn(template),
			kind.Text("Pod Labels", func(t podTemplate) string { return labels.FormatLabels(t.Template.Labels) }).About("The labels for the pod template."),
		),
	})
}
