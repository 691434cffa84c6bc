package builtin

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type ingressClass = networkingv1.IngressClass

func ingressClasses() *kind.Resource {
	name := kind.Name[*ingressClass]()
	name.Cell = func(c *ingressClass) any {
		if c.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" && level.AtLeast(36) {
			return c.Name + " (default)"
		}
		return c.Name
	}
	return kind.Single(kind.Spec[*ingressClass]{
		GroupVersion: networkingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "ingressclasses"},
		Default: func(c *ingressClass) {
			if c.Spec.Parameters != nil {
				kind.Fill(&c.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
			}
		},
		Generation: specChanged[*ingressClass],
		Rules:      kind.Rules[*ingressClass]{Validate: validateIngressClass},
		Table: kind.Columns(
			name,
			kind.Text("Controller", func(c *ingressClass) string { return c.Spec.Controller }).About("Controller that is responsible for handling this class"),
			kind.Text("Parameters", ingressClassParameters).About("A reference to a resource with additional parameters"),
			kind.Age[*ingressClass](),
		),
	})
}

func validateIngressClass(e *kind.Errors, c, old *ingressClass) {
	at := specPath.Child("controller")
	checkLength(e, at, c.Spec.Controller, 250)
	e.Add(validation.IsDomainPrefixedPath(at, c.Spec.Controller)...)
	if old != nil {
		e.Immutable(at, c.Spec.Controller, old.Spec.Controller)
	}
	p := c.Spec.Parameters
	if p == nil {
		return
	}
	at = specPath.Child("parameters")
	checkTypedReference(e, at, corev1.TypedLocalObjectReference{APIGroup: p.APIGroup, Kind: p.Kind, Name: p.Name})
	const cluster, namespaced = networkingv1.IngressClassParametersReferenceScopeCluster, networkingv1.IngressClassParametersReferenceScopeNamespace
	kind.OneOf(e, at.Child("scope"), *p.Scope, cluster, namespaced)
	switch at := at.Child("namespace"); {
	case *p.Scope == namespaced && p.Namespace == nil:
		e.Required(at, "`parameters.scope` is set to 'Namespace'")
	case *p.Scope == namespaced:
		checkFormat(e, at, *p.Namespace, validation.IsDNS1123Label)
	case *p.Scope == cluster && p.Namespace != nil:
		e.Forbidden(at, "`parameters.scope` is set to 'Cluster'")
	}
}

func ingressClassParameters(c *ingressClass) string {
	p := c.Spec.Parameters
	if p == nil {
		return "<none>"
	}
	return joinSet(".", p.Kind, ptr.Deref(p.APIGroup, "")) + "/" + p.Name
}
