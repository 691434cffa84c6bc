package builtin

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type ipAddress = networkingv1.IPAddress

func ipAddresses() *kind.Resource {
	table := kind.Columns(
		kind.Name[*ipAddress](),
		kind.Text("ParentRef", ipAddressParent).About(doc[networkingv1.IPAddressSpec]("parentRef")),
		kind.Age[*ipAddress](),
	)
	table.Columns = table.Columns[:2] // kube-apiserver sends the age with no heading.
	return kind.Single(kind.Spec[*ipAddress]{
		GroupVersion: networkingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "ipaddresses", Short: []string{"ip"}},
		Traits:       kind.Traits{ValidName: nameIsIP},
		Rules:        kind.Rules[*ipAddress]{Validate: validateIPAddress},
		Table:        table,
	})
}

func ipAddressRef(name string) kind.Ref {
	return kind.Ref{Resource: networkingv1.SchemeGroupVersion.WithResource("ipaddresses"), Name: name}
}

func nameIsIP(name string, _ bool) []string {
	return mapped(validation.IsValidIP(nil, name), func(err *field.Error) string { return err.Detail })
}

func validateIPAddress(e *kind.Errors, ip, old *ipAddress) {
	at, parent := specPath.Child("parentRef"), ip.Spec.ParentRef
	if old != nil {
		e.Immutable(at, parent, old.Spec.ParentRef)
	}
	if parent == nil {
		e.Required(at, "")
	} else {
		checkIfSet(e, at.Child("group"), parent.Group, validation.IsDNS1123Subdomain)
		requireFormat(e, at.Child("resource"), parent.Resource, content.IsPathSegmentName)
		requireFormat(e, at.Child("name"), parent.Name, content.IsPathSegmentName)
		checkIfSet(e, at.Child("namespace"), parent.Namespace, content.IsPathSegmentName)
	}
}

func ipAddressParent(ip *ipAddress) string {
	parent := ip.Spec.ParentRef
	if parent == nil {
		return "<none>"
	}
	resource := strings.ToLower(schema.GroupResource{Group: parent.Group, Resource: parent.Resource}.String())
	return joinSet("/", resource, parent.Namespace) + "/" + parent.Name
}
