package builtin

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type serviceCIDR = networkingv1.ServiceCIDR

func serviceCIDRs() *kind.Resource {
	rules := kind.Rules[*serviceCIDR]{Validate: validateServiceCIDR}
	if level.Enabled("ServiceCIDRStatusFieldWiping") {
		rules = rulesWithStatus(validateServiceCIDR, nil)
	}
	status := level.Since(36, strictStatusView[*serviceCIDR](nil), kind.View("status", kind.Rules[*serviceCIDR]{Prepare: keepSpecAndMetadata[*serviceCIDR]}))
	return kind.Single(kind.Spec[*serviceCIDR]{
		GroupVersion: networkingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "servicecidrs"},
		Rules:        rules,
		Table: kind.Columns(
			kind.Name[*serviceCIDR](),
			kind.Text("CIDRs", func(c *serviceCIDR) string { return strings.Join(c.Spec.CIDRs, ",") }).About(doc[networkingv1.ServiceCIDRSpec]("cidrs")),
			kind.Age[*serviceCIDR](),
		),
		Subresources: []kind.Subresource{status},
	})
}

func serviceCIDRRef(name string) kind.Ref {
	return kind.Ref{Resource: networkingv1.SchemeGroupVersion.WithResource("servicecidrs"), Name: name}
}

func validateServiceCIDR(e *kind.Errors, c, old *serviceCIDR) {
	at, cidrs := specPath.Child("cidrs"), c.Spec.CIDRs
	if old != nil {
		// The only change allowed is the addition of a second family.
		was := old.Spec.CIDRs
		if len(cidrs) != len(was) && (len(was) != 1 || len(cidrs) != 2) {
			e.Immutable(at, cidrs, was)
			return
		}
		before := len(e.List)
		for i := range was {
			e.Immutable(at.Index(i), cidrs[i], was[i])
		}
		if len(cidrs) == len(was) || len(e.List) > before {
			return
		}
	}
	switch {
	case len(cidrs) == 0:
		e.Required(at, "at least one CIDR required")
	case len(cidrs) > 2:
		e.Invalid(at, c.Spec, "may only hold up to 2 values")
	default:
		for i, cidr := range cidrs {
			e.Add(validation.IsValidCIDR(at.Index(i), cidr)...)
		}
		if dual, err := netutils.IsDualStackCIDRStrings(cidrs); len(cidrs) == 2 && !dual && err == nil {
			e.Invalid(at, cidrs, "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64")
		}
	}
}
