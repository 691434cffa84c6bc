package builtin

import (
	"cmp"
	"maps"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/api/discovery/v1beta1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type endpointSlice = discoveryv1.EndpointSlice

const (
	maxSliceEndpoints    = 1000
	maxSlicePorts        = 20000
	maxEndpointAddresses = 100
	maxEndpointHints     = 8
)

func endpointSlices() *kind.Resource {
	about := lateDoc[v1beta1.EndpointSlice, discoveryv1.EndpointSlice]
	return kind.Single(kind.Spec[*endpointSlice]{
		GroupVersion: discoveryv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "endpointslices", Namespaced: true},
		Default: func(s *endpointSlice) {
			for i := range s.Ports {
				kind.Fill(&s.Ports[i].Name, "")
				kind.Fill(&s.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		},
		Generation: func(s, old *endpointSlice) bool {
			return !maps.Equal(s.Labels, old.Labels) || !same(s.Ports, old.Ports) || !same(s.Endpoints, old.Endpoints)
		},
		Rules: kind.Rules[*endpointSlice]{Prepare: dropDeprecatedTopology, Validate: validateEndpointSlice, Warn: warnEndpointSlice},
		Table: kind.Columns(
			kind.Name[*endpointSlice](),
			kind.Text("AddressType", func(s *endpointSlice) string { return string(s.AddressType) }).About(about("addressType")),
			kind.Text("Ports", endpointSlicePorts).About(about("ports")),
			kind.Text("Endpoints", endpointSliceAddresses).About(about("endpoints")),
			kind.Age[*endpointSlice](),
		),
	})
}

// dropDeprecatedTopology keeps what v1beta1 wrote only for as long as the endpoints stay as they are.
func dropDeprecatedTopology(_ *kind.Request, s, old *endpointSlice) {
	if old != nil && same(s.Endpoints, old.Endpoints) {
		return
	}
	if old != nil { // Even a change that is then dropped counts.
		s.Generation = old.Generation + 1
	}
	for i := range s.Endpoints {
		s.Endpoints[i].DeprecatedTopology = nil
	}
}

func validateEndpointSlice(e *kind.Errors, s, old *endpointSlice) {
	at := field.NewPath("addressType")
	requireOneOf(e, at, s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	if old != nil {
		e.Immutable(at, s.AddressType, old.AddressType)
	}
	if at := field.NewPath("endpoints"); (old == nil || !same(s.Endpoints, old.Endpoints)) && checkCount(e, at, len(s.Endpoints), maxSliceEndpoints) {
		for i, endpoint := range s.Endpoints {
			checkEndpoint(e, at.Index(i), endpoint, s.AddressType)
		}
	}
	if at := field.NewPath("ports"); checkCount(e, at, len(s.Ports), maxSlicePorts) {
		names := sets.New[string]()
		for i, port := range s.Ports {
			at := at.Index(i)
			checkIfSet(e, at.Child("name"), *port.Name, validation.IsDNS1123Label)
			checkUnique(e, at.Child("name"), *port.Name, names)
			kind.OneOf(e, at.Child("protocol"), *port.Protocol, protocols...)
			checkAppProtocol(e, at, port.AppProtocol)
		}
	}
}

func checkEndpoint(e *kind.Errors, at *field.Path, endpoint discoveryv1.Endpoint, addressType discoveryv1.AddressType) {
	if len(endpoint.Addresses) == 0 {
		e.Required(at.Child("addresses"), "must contain at least 1 address")
	}
	checkCount(e, at.Child("addresses"), len(endpoint.Addresses), maxEndpointAddresses)
	for i, address := range endpoint.Addresses {
		switch item := at.Child("addresses").Index(i); addressType {
		case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
			if addr, ok := checkEndpointIP(e, item, address, addressType); ok && string(familyOf(addr)) != string(addressType) {
				e.Invalid(at.Child("addresses"), address, "must be an "+string(addressType)+" address")
			}
			checkRoutable(e, item, address)
		case discoveryv1.AddressTypeFQDN:
			e.Add(validation.IsFullyQualifiedDomainName(item, address)...)
		}
	}
	checkOptional(e, at.Child("nodeName"), endpoint.NodeName, validation.IsDNS1123Subdomain)
	checkOptional(e, at.Child("hostname"), endpoint.Hostname, validation.IsDNS1123Label)
	if hints := endpoint.Hints; hints != nil {
		checkHints(e, at.Child("hints", "forZones"), mapped(hints.ForZones, func(z discoveryv1.ForZone) string { return z.Name }), content.IsLabelValue)
		if len(hints.ForZones) > maxEndpointHints {
			return
		}
		checkHints(e, at.Child("hints", "forNodes"), mapped(hints.ForNodes, func(n discoveryv1.ForNode) string { return n.Name }), validation.IsDNS1123Subdomain)
	}
}

// checkEndpointIP wants the canonical form in a slice of IPv6 addresses.
func checkEndpointIP(e *kind.Errors, at *field.Path, text string, addressType discoveryv1.AddressType) (netip.Addr, bool) {
	if errs := validation.IsValidIP(at, text); len(errs) > 0 && addressType == discoveryv1.AddressTypeIPv6 {
		e.Add(errs...)
		return netip.Addr{}, false
	}
	return checkIP(e, at, text)
}

func checkHints(e *kind.Errors, at *field.Path, names []string, format func(string) []string) {
	if !checkCount(e, at, len(names), maxEndpointHints) {
		return
	}
	seen := sets.New[string]()
	for i, name := range names {
		checkUnique(e, at.Index(i).Child("name"), name, seen)
		checkFormat(e, at.Index(i).Child("name"), name, format)
	}
}

func warnEndpointSlice(s, old *endpointSlice) (warnings []string) {
	if s.AddressType == discoveryv1.AddressTypeFQDN && old == nil {
		return []string{"spec.addressType: FQDN endpoints are deprecated"}
	}
	switch s.Labels[discoveryv1.LabelManagedBy] {
	case "endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io":
		return nil
	}
	for i, endpoint := range s.Endpoints {
		for j, address := range endpoint.Addresses {
			warnings = append(warnings, warnIP(field.NewPath("endpoints").Index(i).Child("addresses").Index(j), address)...)
		}
	}
	return warnings
}

func endpointSlicePorts(s *endpointSlice) string {
	ports := mapped(s.Ports, func(p discoveryv1.EndpointPort) string {
		if p.Port == nil {
			return ptr.Deref(p.Name, "*")
		}
		return strconv.Itoa(int(*p.Port))
	})
	return cmp.Or(joinSome(ports, len(ports)), "<unset>")
}

func endpointSliceAddresses(s *endpointSlice) string {
	var addresses []string
	for _, endpoint := range s.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return cmp.Or(joinSome(addresses, len(addresses)), "<unset>")
}
