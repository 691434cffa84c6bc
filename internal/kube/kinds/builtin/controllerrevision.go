package builtin

import (
	"bytes"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/api/apps/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

func controllerRevisions() *kind.Resource {
	type revision = *appsv1.ControllerRevision
	return kind.Single(kind.Spec[revision]{
		GroupVersion: appsv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "controllerrevisions", Namespaced: true},
		Rules:        kind.Rules[revision]{Validate: validateControllerRevision},
		Table: kind.Columns(
			kind.Name[revision](),
			kind.Text("Controller", revisionController).About("Controller of the object"),
			kind.Column[revision]{
				TableColumnDefinition: metav1.TableColumnDefinition{Name: "Revision", Type: "string", Description: lateDoc[v1beta1.ControllerRevision, appsv1.ControllerRevision]("revision")},
				Cell:                  func(r revision) any { return r.Revision },
			},
			kind.Age[revision](),
		).Reading("metadata.ownerReferences", "revision"),
	})
}

func validateControllerRevision(e *kind.Errors, r, old *appsv1.ControllerRevision) {
	at := field.NewPath("data")
	switch {
	case old != nil && !bytes.Equal(r.Data.Raw, old.Data.Raw):
		e.Invalid(at, r.Data, "field is immutable")
	case old != nil:
	case len(r.Data.Raw) == 0:
		e.Required(at, "data is mandatory")
	case !bytes.HasPrefix(bytes.TrimSpace(r.Data.Raw), []byte("{")):
		e.Required(at, "data must be a valid JSON object")
	}
	e.NonNegative(field.NewPath("revision"), r.Revision)
}

func revisionController(r *appsv1.ControllerRevision) string {
	owner := metav1.GetControllerOfNoCopy(r)
	if owner == nil {
		return "<none>"
	}
	return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + "/" + owner.Name
}
